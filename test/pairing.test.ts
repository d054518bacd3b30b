import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Coppice } from "../src/sdk/index.js";
import {
  answerOf,
  ask,
  eventsPath,
  gather,
  inSession,
  listenerOf,
  openSocket,
  pair,
  textOf,
  toolCall,
  toolList,
} from "./support/gateway.js";
import { gate } from "./support/mcp.js";
import { startServer } from "./support/server.js";

async function start(env = {}) {
  const server = await startServer({ env });
  onTestFinished(() => server.close());
  return { server, enter: (code) => answerOf(ask(`${server.url}/pair`, null, "", { "x-pairing-code": code })) };
}

test("a code pairs one device, whose token acts for the account, lasts, and is stored nowhere", async () => {
  const { server, enter } = await start();
  const { stdout, stderr } = await server.cli(["pair", "-q"]);
  expect([stdout, stderr]).toEqual([expect.stringMatching(/^\d{6}\n$/), ""]);
  const answers = await Promise.all([enter(stdout.trim()), enter(stdout.trim())]);
  const [won, lost] = answers.sort((a, b) => a.status - b.status);
  expect([won.body, lost.status]).toEqual([
    { paired: true, persisted: true, token: expect.any(String), message: expect.any(String) },
    403,
  ]);
  await server.kill();
  await server.start();
  const device = new Coppice({ endpoint: server.url, token: won.body.token });
  expect(await device.info()).toEqual(await server.client.info());
  const search = (text) =>
    execFileSync("sh", ["-c", 'grep -l -- "$0" "$1"/*.* || true', text, server.home], { encoding: "utf8" });
  expect([search(won.body.token), search((await device.devices())[0].device_id)]).toEqual([
    "",
    expect.stringContaining("coppice.db"),
  ]);
});

test("five wrong codes lock pairing for a while, even when sent at once, and a code expires", async () => {
  const { server, enter } = await start({ COPPICE_PAIRING_LOCKOUT_SECS: "2", COPPICE_PAIRING_CODE_SECS: "2" });
  const { code } = await server.client.pairingCode();
  const guesses = await Promise.all(Array.from({ length: 12 }, () => enter("wrong")));
  expect(guesses.map(({ status }) => status).sort()).toEqual([...Array(5).fill(403), ...Array(7).fill(429)]);
  const locked = await enter(code);
  expect(locked.status).toBe(429);
  await sleep(locked.body.retry_after_ms + 20);
  expect((await enter(code)).status).toBe(403);
  expect(await pair(server)).toMatch(/^cpd_/);
});

test("a revoked device takes its sessions, calls, streams, terminals, biscuits and devices with it", async () => {
  const { server } = await start();
  const app = await server.client.create({ name: "app" });
  const [bearer, spared] = [await pair(server, { "user-agent": "Phone" }), await pair(server)];
  const client = new Coppice({ endpoint: server.url, token: bearer });
  const derived = [await pair({ ...server, client }), await client.workspace("app").token()];
  const [session, owners] = [await client.openSession(), await server.client.openSession()];
  const stream = gather(await ask(`${listenerOf(server)}/session/${session.session_id}/events`, session.token));
  const sockets = [
    await openSocket(server, eventsPath(owners), { bearer }),
    await openSocket(server, "/ws/terminal?workspace=app", { bearer }),
  ];

  const command = gate(app);
  const call = inSession(server, session, toolCall("run_command", command.args));
  await command.started();

  const [, id] = /^(\S+) .*Phone$/m.exec((await server.cli(["devices", "list"])).stdout);
  expect((await server.cli(["devices", "revoke", id])).code).toBe(0);
  await Promise.all([stream.ended, ...sockets.map(({ closed }) => closed)]);
  expect(textOf(await call)).toMatch(/^operator_token_revoked/);
  expect((await command.outcome()).ended_by).toBe("cancel");
  const status = async (token) => (await ask(`${server.url}/api/mcp/health`, token)).status;
  expect(await Promise.all([bearer, ...derived, spared].map(status))).toEqual([401, 401, 401, 200]);
  expect((await inSession(server, session, toolList)).status).toBe(401);
  expect([(await server.client.devices()).length, (await server.client.sessions()).length]).toEqual([1, 1]);
  expect((await server.cli(["devices", "revoke", id])).stderr).toContain("device_not_found");
});
