import { Option } from "commander";
import { defaults } from "../../contract/limits.js";
import { offLinuxRemedy } from "../../contract/local-home.js";
import { count } from "../../contract/wording.js";
import { listeningPort } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { exitCodes, Failure } from "../failure.js";
import { invocations } from "../invocation.js";
import { stopServer } from "../stop-server.js";
import { table } from "../text.js";
import { remindOfLogin } from "./login.js";

export function serverCommands(context: Context): Subcommand[] {
  return [serve(context), stop(context), doctor(context), agent()];
}

interface ServeFlags {
  port?: number;
  host?: string;
  config?: string;
  check?: boolean;
  fallbackPort?: boolean;
}

function agent() {
  return new Subcommand("agent", {
    summary: "Run a fleet's node agent, as the Helm chart does",
    details: "It serves this machine to the fleet's API. On SIGTERM it ends once its workspaces are sealed and sent.",
    examples: ["coppice agent"],
  }).action(async () => {
    requireLinux();
    await (await import("../../server/launch.js")).agent();
  });
}

function serve(context: Context) {
  const { env, programPath, output } = context;
  return new Subcommand("serve", {
    summary: "Run the server in the foreground",
    details:
      "Its state and its coppice.toml are in COPPICE_HOME (~/.coppice). Ctrl-C ends only the server: workspaces run on.",
    examples: ["coppice serve --port 8080", "coppice serve --config /etc/coppice.toml --check"],
  })
    .option("--port <n>", `the port to listen on; 0 picks a free one (default: ${defaults.port})`, listeningPort)
    .option("--host <address>", `the address to listen on (default: ${defaults.host})`)
    .option("--config <file>", "the config file (default: COPPICE_CONFIG, or coppice.toml in the home)")
    .option("--check", "check the settings and the certificate, and start nothing")
    .addOption(new Option("--fallback-port", "pick any port if the default one is taken").hideHelp())
    .action(async ({ check, ...options }: ServeFlags) => {
      requireLinux();
      const { launch, checkSettings } = await import("../../server/launch.js");
      if (check) {
        const found = await checkSettings(options);
        const expiry = found.certificate_expires_at_ms;
        const text = [
          found.config
            ? `The settings are valid, with ${found.config}.`
            : "The settings are valid. There is no config file.",
          ...(expiry ? [`The certificate is good until ${new Date(expiry).toISOString()}.`] : []),
          ...section("Mind:", found.cautions),
        ];
        return output.result(found, text.join("\n"));
      }
      await launch({
        ...options,
        // In the background and under systemd, what is printed goes to a log.
        signIn: !output.json && !options.fallbackPort && !env.JOURNAL_STREAM,
        onReady: (ready, signInUrl) => {
          const { claudeCode, shellSetup } = invocations(env, programPath, ready.home);
          const text = [
            `Coppice is listening on ${ready.url}, with its state in ${ready.home}`,
            ...(ready.public_url ? [`Its public URL is ${ready.public_url}`] : []),
            ...section("Limits on this machine (`coppice doctor` has the cures):", ready.limitations),
            ...section(
              "Open the dashboard (good once; `coppice open` makes another URL):",
              signInUrl ? [signInUrl] : [],
            ),
            ...section("Connect Claude Code:", [claudeCode]),
            ...section("Use the CLI in another shell:", [...shellSetup, "coppice --help"]),
          ];
          output.result({ ...ready, connect_claude_code: claudeCode }, text.join("\n"));
          remindOfLogin(context);
        },
      });
    });
}

function section(heading: string, lines: string[]): string[] {
  return lines.length ? ["", heading, ...lines.map((line) => `  ${line}`)] : [];
}

function stop(context: Context) {
  return new Subcommand("stop", {
    summary: "Pause every workspace and end the server",
    details: "Files are kept, and the next command starts the server again. Harmless when nothing runs.",
    examples: ["coppice stop"],
  }).action(async () => {
    const result = await context.progress.during("Pausing workspaces and stopping", () => stopServer(context));
    const text = result.stopped
      ? `Paused ${count(result.paused, "workspace")} and stopped the server.`
      : "No server is running.";
    context.output.result(result, text);
    remindOfLogin(context);
  });
}

function doctor({ output, progress }: Context) {
  return new Subcommand("doctor", {
    summary: "Check that this machine can run workspaces",
    details: "Names each limit and its cure. Exits with 1 if a check fails.",
    examples: ["coppice doctor"],
  }).action(async (_, command: Subcommand) => {
    requireLinux();
    const { examine } = await import("../../server/doctor.js");
    const checks = await progress.during("Checking this machine", examine);
    const ok = checks.every((check) => check.status !== "failed");
    const rows = checks.flatMap(({ name, status, detail, cure }) =>
      `${detail}${cure ? `\nCure: ${cure}` : ""}`
        .split("\n")
        .map((line, index) => (index === 0 ? [status, name, line] : ["", "", line])),
    );
    output.result({ ok, checks }, table(rows));
    if (!ok) command.exitCode = exitCodes.failed;
  });
}

export function requireLinux(): void {
  if (process.platform === "linux") return;
  throw new Failure("linux_required", "The server needs Linux.", offLinuxRemedy);
}
