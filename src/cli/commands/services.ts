import type { Service } from "../../sdk/index.js";
import { guestPort } from "../arguments.js";
import { Subcommand, SubcommandWithArgv } from "../command.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";
import { type LogOptions, showLog, withLogOptions } from "../log.js";
import { describeOutcome } from "../outcome.js";
import { shellWords, shorten, table } from "../text.js";

export function serviceCommands(context: Context): Subcommand[] {
  const service = new Subcommand("service", {
    summary: "Keep a command running, through pauses and in forks",
    details:
      "A service starts whenever its workspace does, starts again when it ends, and is inherited by later forks.",
    examples: ["coppice service add app web --port 5173 -- npm run dev", "coppice service logs app web"],
  });
  for (const command of [add(context), list(context), logs(context), ...changes(context)]) service.addCommand(command);
  return [service];
}

const naming = <Kind extends Subcommand>(command: Kind) =>
  command.argument("<name>", "the workspace").argument("<service>", "the service's name");

function add({ client, output, progress }: Context) {
  return naming(
    new SubcommandWithArgv("add", {
      summary: "Add a service, or replace one, and start it",
      details: "Its command must stay in the foreground.",
      examples: ["coppice service add app web --port 5173 -- npm run dev"],
    }),
  )
    .usage("<name> <service> [options] -- <argv...>")
    .argument("[argv...]", "the program and its arguments")
    .option("--port <port>", "the port that it listens on; visitors to that port's link wait for it")
    .withSetting()
    .action(async (workspace: string, name: string, argv: string[], { port, cwd, env, user }) => {
      const wanted = { name, argv, cwd, env, user, port: port === undefined ? undefined : guestPort(port) };
      const service = await progress.during(`Starting ${name}`, () => client.workspace(workspace).services.set(wanted));
      output.result({ service }, `Added ${name}. It comes back after a pause, and later forks inherit it.`);
      output.note(`Its log: coppice service logs ${workspace} ${name}`);
    });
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
        stateOf(each),
        String(each.port ?? "-"),
        shorten(shellWords(each.argv), 80),
      ]);
      output.result({ services }, rows.length ? table([["SERVICE", "STATE", "PORT", "COMMAND"], ...rows]) : "");
      if (!rows.length) output.note(`No services. Add one: coppice service add ${name} web --port 3000 -- npm start`);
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

function changes({ client, output, progress }: Context) {
  const verbs = [
    ["restart", "End a service's run, and start another", "Restarted"],
    ["remove", "End a service for good", "Removed"],
  ] as const;
  return verbs.map(([verb, summary, done]) =>
    naming(
      new Subcommand(verb, {
        summary,
        details: "It gets SIGTERM, and SIGKILL after 5 s.",
        examples: [`coppice service ${verb} app web`],
      }),
    ).action(async (workspace: string, name: string) => {
      const service = await progress.during(`Stopping ${name}`, () => client.workspace(workspace).services[verb](name));
      output.result({ service }, `${done} ${name}.`);
    }),
  );
}
