import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal } from "../../contract/errors.js";
import { localHome } from "../../contract/local-home.js";
import type { Environment } from "../../contract/settings.js";
import { Client } from "../../sdk/client.js";
import { endpointOf } from "../../sdk/local.js";
import { type Login, savedLogin } from "../../sdk/login/saved.js";
import { closeTunnel } from "../../sdk/login/tunnel.js";
import { quickFetch } from "../../sdk/quick-fetch.js";
import type { Context } from "../context.js";

const patienceMs = 30_000;

/** The saved login, for commands that must work when it is damaged. */
export function previousLogin(env: Environment): Login | "damaged" | undefined {
  try {
    return savedLogin(env);
  } catch {
    return "damaged";
  }
}

export async function logOut({ env, output, progress }: Context): Promise<void> {
  const login = previousLogin(env);
  if (!login) return output.result({ logged_out: false, url: null, revoked: false }, "Not logged in.");
  // First, so that Ctrl-C during a slow revocation still forgets it, and no other client opens the tunnel again.
  rmSync(localHome(env).login, { force: true });
  if (login === "damaged") {
    const warning = "Its token could not be revoked. `coppice devices` on another machine lists it.";
    output.result({ logged_out: true, url: null, revoked: false, warning }, "Removed the damaged login.");
    return output.note(warning);
  }
  const warning = await progress.during("Revoking this machine's token", () => revoke(login, env));
  if (login.tunnel) await closeTunnel(login.tunnel);
  const result = { logged_out: true, url: login.url, revoked: !warning, warning };
  output.result(result, `Logged out of ${login.url}${login.tunnel ? ", and closed the tunnel" : ""}.`);
  output.note(warning ?? "This machine's token is revoked, and so are the keys and sign-ins that were made with it.");
}

/** Resolves to a warning if the token may still be good. */
export async function revoke(login: Login, env: Environment): Promise<string | undefined> {
  const { token, device, url } = login;
  if (!device) return `The key is forgotten here, and stays good on ${url} until \`coppice key revoke\`.`;
  const signal = AbortSignal.timeout(patienceMs);
  const client = new Client(
    async () => ({ endpoint: await endpointOf(login, env, "start"), token }),
    (target, init) => quickFetch(target, { ...init, signal }),
  );
  const silence = sleep(patienceMs, undefined, { ref: false }).then(() => Promise.reject(new Error("No answer.")));
  try {
    await Promise.race([client.revokeDevice(device), silence]);
    return undefined;
  } catch (error) {
    // A disabled account's tokens are refused too, but come back with it.
    if (error instanceof Refusal && error.status === 401 && !/disabled/.test(error.message)) return undefined;
    return (
      `The token is forgotten here, but could not be revoked on ${url}: ${(error as Error).message}\n` +
      `Revoke it from another machine: coppice devices revoke ${device}`
    );
  }
}
