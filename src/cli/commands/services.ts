import { describeStaleSecrets } from "../../contract/secret-terms.js";
import { describeOutcome, shellWords } from "../../contract/wording.js";
import type { Service } from "../../sdk/index.js";
import { type ServiceStart, startService } from "../../sdk/service-start.js";
import { guestPort } from "../arguments.js";
import { Subcommand, SubcommandWithArgv } from "../command.js";
import type { Context } from "../context.js";
import { listing, type Report, several, toEach } from "../each.js";
import { Failure } from "../failure.js";
import { type LogOptions, showLog, withLogOptions } from "../log.js";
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

const naming = <Kind extends Subcommand>(command: Kind, about = several) =>
  command.argument("<name>", about).argument("<service>", "the service's name");

function add(context: Context) {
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
    .action((workspace: string, name: string, argv: string[], { port, cwd, env, user }, command: Subcommand) => {
      const wanted = { name, argv, cwd, env, user, port: port === undefined ? undefined : guestPort(port) };
      const done = `Added ${name}. It comes back after a pause, and later forks inherit it.`;
      return toEach(context, command, workspace, {
        doing: `Starting ${name}`,
        isNameless: true,
        run: async (each, update) => reportStart(each.name, await startService(each, wanted, update), done),
      });
    });
}

function reportStart(workspace: string, { service, failed, port, log }: ServiceStart, done: string): Report {
  const { name, last_outcome } = service;
  if (failed) {
    const what = `${name} is saved, but ends soon after each start (${describeOutcome(last_outcome)}).`;
    const detail = [what, ...(port ? [port] : []), ...log.map((line) => `  ${shorten(line, 400)}`)].join("\n");
    const remedy = `Mend it and add it again, or remove it: coppice service remove ${workspace} ${name}`;
    throw new Failure("service_failed", detail, remedy, { service });
  }
  const notes = [...(port ? [port] : []), `Its log: coppice service logs ${workspace} ${name}`];
  return { json: { service }, text: done, notes };
}

function stateOf({ state, failures, last_outcome }: Service): string {
  return failures > 0 ? `${state}, after ${describeOutcome(last_outcome)} (${failures} in a row)` : state;
}

function list(context: Context) {
  return new Subcommand("list", { summary: "List a workspace's services", examples: ["coppice service list app"] })
    .argument("<name>", several)
    .action((name: string, _, command: Subcommand) =>
      toEach(context, command, name, {
        doing: "Listing services",
        isNameless: true,
        async run(workspace) {
          const services = await workspace.services.list();
          const rows = services.map((each) => [
            each.name,
            [stateOf(each), describeStaleSecrets(each)].filter(Boolean).join(", "),
            String(each.port ?? "-"),
            shorten(shellWords(each.argv), 80),
          ]);
          const ifEmpty = `No services. Add one: coppice service add ${workspace.name} web --port 3000 -- npm start`;
          return listing({ services }, ["SERVICE", "STATE", "PORT", "COMMAND"], rows, ifEmpty);
        },
      }),
    );
}

function logs(context: Context) {
  const command = new Subcommand("logs", {
    summary: "Show the log of a service's latest run",
    examples: ["coppice service logs app web --tail 20"],
  });
  return withLogOptions(naming(command, "the workspace")).action(
    async (name: string, service: string, options: LogOptions) => {
      const workspace = context.client.workspace(name);
      const { exec_id } = await workspace.services.get(service);
      if (!exec_id)
        throw new Failure(
          "job_not_found",
          `${service} has not run in ${name} yet.`,
          `Start it: coppice service restart ${name} ${service}`,
        );
      command.exitCode = await showLog(context, name, workspace.job(exec_id), options);
    },
  );
}

const stopping = (verb: string, summary: string) =>
  naming(
    new Subcommand(verb, {
      summary,
      details: "It gets SIGTERM, and SIGKILL after 5 s.",
      examples: [`coppice service ${verb} app web`],
    }),
  );

function restart(context: Context) {
  return stopping("restart", "End a service's run, and start another").action(
    (workspace: string, name: string, _, command: Subcommand) =>
      toEach(context, command, workspace, {
        doing: `Restarting ${name}`,
        isNameless: true,
        run: async (each, update) =>
          reportStart(each.name, await startService(each, name, update), `Restarted ${name}.`),
      }),
  );
}

function remove(context: Context) {
  return stopping("remove", "End a service for good").action(
    (workspace: string, name: string, _, command: Subcommand) =>
      toEach(context, command, workspace, {
        doing: `Stopping ${name}`,
        isNameless: true,
        run: async ({ services }) => ({ json: { service: await services.remove(name) }, text: `Removed ${name}.` }),
      }),
  );
}
