import { InvalidArgumentError, Option } from "commander";
import { defaults } from "../../contract/limits.js";
import { setting } from "../../contract/settings.js";
import { Client } from "../../sdk/client.js";
import { endpointOf } from "../../sdk/local.js";
import { savedLogin } from "../../sdk/login/saved.js";
import { quickFetch } from "../../sdk/quick-fetch.js";
import { listeningPort } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";
import type { SshOptions } from "../login/log-in.js";

export function loginCommands(context: Context): Subcommand[] {
  return [login(context), logout(context)];
}

function fixedPort(text: string): number {
  const port = listeningPort(text);
  if (port === 0) throw new InvalidArgumentError("Give a port from 1 to 65535.");
  return port;
}

function login(context: Context) {
  return new Subcommand("login", {
    summary: "Use a server on another machine",
    details:
      "With an https URL, it reads a credential, an API key or a pairing code from a hidden prompt or standard input. " +
      "With ssh://, it starts the server on that machine if need be, and keeps a tunnel to it through your own ssh.",
    examples: ["coppice login ssh://box", "coppice login ssh://box --shared", "coppice login https://coppice.example"],
  })
    .argument("[url]", "https://HOST or ssh://[USER@]HOST[:PORT]; when left out, the saved login is checked and shown")
    .option(
      "--shared [port]",
      `ssh: another account runs the server, on this port (default: ${defaults.port})`,
      fixedPort,
    )
    .option("--port <n>", "ssh: the tunnel's port on this machine, which links hold", fixedPort)
    .option("--remote-command <command>", "ssh: how to run Coppice there, in sh's syntax")
    .option("--remote-home <dir>", "ssh: the server's COPPICE_HOME there")
    .addOption(new Option("--end <part>", "be a part of a tunnel").choices(["near", "far", "locate"]).hideHelp())
    .action(async (url: string | undefined, options: SshOptions & { end?: string }) => {
      const { end, port, shared, remoteCommand, remoteHome } = options;
      if (end === "near") return (await import("../login/near-end.js")).runNearEnd(context);
      if (end === "far") return (await import("../login/far-end.js")).runFarEnd(context);
      if (end === "locate") return (await import("../login/far-end.js")).sayLocation(context);
      if (url === undefined) return showLogin(context);
      await (await import("../login/log-in.js")).logIn(url, { port, shared, remoteCommand, remoteHome }, context);
    });
}

async function showLogin({ env, output }: Context): Promise<void> {
  const saved = savedLogin(env);
  if (!saved) {
    throw new Failure(
      "not_logged_in",
      "Not logged in.",
      "Run `coppice login ssh://HOST` or `coppice login https://HOST`.",
    );
  }
  const { url, token, device = null } = saved;
  const endpoint = await endpointOf(saved, env, "start");
  const { user_id, user_name, role } = await new Client(() => ({ endpoint, token }), quickFetch).info();
  output.result({ url, endpoint, user_id, user_name, role, device_id: device }, `Logged in to ${url} as ${user_name}.`);
  if (saved.tunnel) output.note(`The tunnel is at ${endpoint}.`);
}

function logout(context: Context) {
  return new Subcommand("logout", {
    summary: "Forget the saved login",
    details: "Revokes this machine's token, with the keys that were made with it, and closes the tunnel.",
    examples: ["coppice logout"],
  }).action(async () => (await import("../login/log-out.js")).logOut(context));
}

/** For a command about this machine's own server, which is not the one that the other commands use. */
export function remindOfLogin({ env, output }: Context): void {
  try {
    const url = setting(env, "ENDPOINT") ? undefined : savedLogin(env)?.url;
    if (url)
      output.note(`This is about this machine's own server. Other commands use ${url}, until \`coppice logout\`.`);
  } catch (error) {
    output.note((error as Error).message);
  }
}
