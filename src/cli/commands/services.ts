import { describeStaleSecrets } from "../../contract/secret-terms.js";
import { describeOutcome, shellWords } from "../../contract/wording.js";
import type { Service } from "../../sdk/index.js";
import { type ServiceStart, startService } from "../../sdk/service-start.js";
import { guestPort } from "../arguments.js";
import { Subcommand, SubcommandWithArgv } from "../command.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";
import { type LogOptions, showLog, withLogOptions } from "../log.js";
import type { Output } from "../output.js";
import { shorten } from "../text.js";

export function serviceCommands(context: Context): Subcommand[] {
  const service = new Subcommand("service", {
    summary: "Keep a command running, through pauses and in forks",
    details:
      "A service starts whenever its workspace does, starts again when it ends, and is inherited by later forks.",
    examples: ["coppice service add app web --port 5173 -- npm run dev", "coppice service logs app web"],
  });
  for (const command of [add(context), list(context), logs(context), restart(context), remove(context)])
    service.addCommand(command);
  return [service];
}

const naming = <Kind extends Subcommand>(command: Kind) =>
  command.argument("<name>", "the workspace").argument("<service>", "the service's name");

function add({ client, output, progress }: Context) {
  return naming(
    new SubcommandWithArgv("add", {
      summary: "Add a service, or replace one, and start it",
      details:
        "Its command must stay in the foreground. Waits up to 20 s for its port, and exits with 1 if it ends at once. " +
        "One that is replaced keeps none of its options: `service restart` keeps them all.",
      examples: ["coppice service add app web --port 5173 -- npm run dev"],
    }),
  )
    .usage("<name> <service> [options] -- <argv...>")
    .argument("[argv...]", "the program and its arguments")
    .option("--port <port>", "the port that it listens on; visitors to that port's link wait for it")
    .withSetting()
    .action(async (workspace: string, name: string, argv: string[], { port, cwd, env, user }) => {
      const wanted = { name, argv, cwd, env, user, port: port === undefined ? undefined : guestPort(port) };
      const start = await progress.during(`Starting ${name}`, (update) =>
        startService(client.workspace(workspace), wanted, update),
      );
      showStart(output, workspace, start, `Added ${name}. It comes back after a pause, and later forks inherit it.`);
    });
}

function showStart(output: Output, workspace: string, { service, failed, port, log }: ServiceStart, done: string) {
  const { name, last_outcome } = service;
  if (failed) {
    const what = `${name} is saved, but ends soon after each start (${describeOutcome(last_outcome)}).`;
    const detail = [what, ...(port ? [port] : []), ...log.map((line) => `  ${shorten(line, 400)}`)].join("\n");
    const remedy = `Mend it and add it again, or remove it: coppice service remove ${workspace} ${name}`;
    throw new Failure("service_failed", detail, remedy, { service });
  }
  output.result({ service }, done);
  if (port) output.note(port);
  output.note(`Its log: coppice service logs ${workspace} ${name}`);
}

function stateOf({ state, failures, last_outcome }: Service): string {
  return failures > 0 ? `${state}, after ${describeOutcome(last_outcome)} (${failures} in a row)` : state;
}

function list({ client, output }: Context) {
  return new Subcommand("list", { summary: "List a workspace's services", examples: ["coppice service list app"] })
    .argument("<name>", "the workspace")
    .action(async (name: string) => {
      const services = await client.workspace(name).services.list();
      const rows = services.map((each) => [
        each.name,
        [stateOf(each), describeStaleSecrets(each)].filter(Boolean).join(", "),
        String(each.port ?? "-"),
        shorten(shellWords(each.argv), 80),
      ]);
      output.list(
        { services },
        ["SERVICE", "STATE", "PORT", "COMMAND"],
        rows,
        `No services. Add one: coppice service add ${name} web --port 3000 -- npm start`,
      );
    });
}

function logs(context: Context) {
  const command = new Subcommand("logs", {
    summary: "Show the log of a service's latest run",
    examples: ["coppice service logs app web --tail 20"],
  });
  return withLogOptions(naming(command)).action(async (name: string, service: string, options: LogOptions) => {
    const workspace = context.client.workspace(name);
    const { exec_id } = await workspace.services.get(service);
    if (!exec_id)
      throw new Failure(
        "job_not_found",
        `${service} has not run in ${name} yet.`,
        `Start it: coppice service restart ${name} ${service}`,
      );
    command.exitCode = await showLog(context, name, workspace.job(exec_id), options);
  });
}

const stopping = (verb: string, summary: string) =>
  naming(
    new Subcommand(verb, {
      summary,
      details: "It gets SIGTERM, and SIGKILL after 5 s.",
      examples: [`coppice service ${verb} app web`],
    }),
  );

function restart({ client, output, progress }: Context) {
  return stopping("restart", "End a service's run, and start another").action(
    async (workspace: string, name: string) => {
      const start = await progress.during(`Restarting ${name}`, (update) =>
        startService(client.workspace(workspace), name, update),
      );
      showStart(output, workspace, start, `Restarted ${name}.`);
    },
  );
}

function remove({ client, output, progress }: Context) {
  return stopping("remove", "End a service for good").action(async (workspace: string, name: string) => {
    const service = await progress.during(`Stopping ${name}`, () => client.workspace(workspace).services.remove(name));
    output.result({ service }, `Removed ${name}.`);
  });
}
