import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { localHome } from "../../contract/local-home.js";
import { shellWords } from "../../contract/wording.js";
import { Client } from "../../sdk/client.js";
import { runningServer } from "../../sdk/local.js";
import type { TunnelAnswer } from "../../sdk/login/handshake.js";
import { quickFetch } from "../../sdk/quick-fetch.js";
import type { Context } from "../context.js";
import { marks } from "./far-script.js";

export function sayLocation({ env, programPath, output }: Context): Promise<void> {
  return output.write(1, `${marks.location}${shellWords([localHome(env).dir, process.execPath, programPath])}\n`);
}

/** Runs on the box, under sshd. It answers once unasked, and then once for each errand, until its input ends. */
export async function runFarEnd(context: Context): Promise<void> {
  const say = (answer: TunnelAnswer) => context.output.write(1, `${marks.answer}${JSON.stringify(answer)}\n`);
  await say({});
  for await (const errand of createInterface(process.stdin)) {
    await say(await run(errand, context).catch((error: Error) => ({ error: error.message })));
  }
}

/** Always about the home's own server, whatever this account is itself logged in to. */
async function run(errand: string, { env, programPath, startServer }: Context): Promise<TunnelAnswer> {
  if (!startServer) return { error: "That machine does not run Linux, which the server needs." };
  const home = localHome(env);
  const server = runningServer(env) ?? (errand === "find" ? undefined : await startServer());
  if (!server) return {};
  const { hostname, port } = new URL(server.url);
  const owner = new Client(
    () => ({ endpoint: server.url, token: readFileSync(home.ownerToken, "utf8").trim() }),
    quickFetch,
  );
  return {
    address: `${hostname}:${port || 80}`,
    remoteHome: home.dir,
    remoteProgram: [process.execPath, programPath],
    code: errand === "pair" ? (await owner.pairingCode()).code : undefined,
  };
}
