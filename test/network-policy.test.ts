import { once } from "node:events";
import { createServer } from "node:http";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectStdio, shell } from "./support/mcp.js";
import { eventually, sh, startServer } from "./support/server.js";

let server;
let hosts;
const sites = [1, 2].map(() => createServer((_request, response) => response.end("x".repeat(5000))));
beforeAll(async () => {
  await Promise.all(sites.map((site) => once(site.listen(0, "127.0.0.1"), "listening")));
  hosts = sites.map((site) => `127.0.0.1:${site.address().port}`);
  server = await startServer({ env: { COPPICE_EGRESS_ALLOW: hosts.join() } });
});
afterAll(() => server.close().then(() => sites.map((site) => site.close())));

const network = (...args) => server.cli(["network", ...args]);
const reach = (workspace) =>
  sh(workspace, `for host in ${hosts.join(" ")}; do curl -s -o /dev/null -w '%{http_code} ' http://$host; done`);

test("a policy changes under a running workspace, is inherited by forks, and lasts through a restart", async () => {
  const app = await server.client.create();
  expect(await reach(app)).toBe("200 200");
  await network("set", app.name, "none");
  expect(await reach(app)).toBe("403 403");
  await network("allow", app.name, hosts[1]);
  const fork = await app.fork();
  await server.kill();
  await server.start();
  expect([await reach(app), await reach(fork)]).toEqual(["403 200", "403 200"]);
  await network("set", app.name, "open");
  expect([await reach(app), await reach(fork)]).toEqual(["200 200", "403 200"]);
  expect((await network("set", app.name, "none", "example.com")).stderr).toContain("must be allowlist");
});

test("a policy that drops hosts names them, with the command that brings the list back", async () => {
  const policy = { mode: "allowlist", hosts: ["*.a.invalid", "b.invalid:443"], registries: true };
  const app = await server.client.create({ network: policy });
  const { stderr } = await network("set", app.name, "none");
  const [, undo] = /No longer on the allowlist: package registries, \*\.a.*: coppice network (.*)/.exec(stderr) ?? [];
  expect((await network(...undo.replaceAll("'", "").split(" "))).stderr).toBe("");
  expect((await app.network.status()).policy).toEqual(policy);
});

test("the preset allows the package registries, and nothing else", async () => {
  const app = await server.client.create({ network: { mode: "none" } });
  const view = shell("npm view --fetch-retries=0 is-number@7.0.0 version");
  expect((await app.run(view)).exit_code).toBe(1);
  await network("set", app.name, "allowlist", "--registries");
  expect([(await app.run(view)).stdout, await reach(app)]).toEqual(["7.0.0\n", "403 403"]);
});

test("a denial tells the program, the agent and the person which host was refused and who can allow it", async () => {
  const app = await server.client.create({ network: { mode: "allowlist", hosts: ["*.allowed.invalid"] } });
  const remedy = `coppice network allow ${app.id} refused.invalid`;
  expect(await sh(app, "curl -s http://refused.invalid")).toContain(remedy);
  const agent = await connectStdio(server);
  onTestFinished(agent.close);
  const run = async (script) => (await agent.call("run_command", { environment: app.name, argv: shell(script) })).text;
  expect(await run("curl -s https://refused.invalid")).toMatch(
    new RegExp(`refused network access.*Its owner.*${remedy}`, "s"),
  );
  expect(await run(`node -e 'fetch("https://direct.invalid")'`)).toContain(`allow ${app.id} direct.invalid`);
  const service = { environment: app.name, name: "poll", argv: shell("curl -s https://service.invalid; sleep 300") };
  await agent.call("set_service", service);
  await eventually(async () =>
    expect((await agent.call("get_job", { environment: app.name, service: "poll" })).text).toContain("allow"),
  );
  const many = await agent.call("run_many", {
    environments: app.name,
    argv: ["curl", "-s", "https://one.invalid", "https://two.invalid"],
  });
  expect(many.text).toMatch(/allow \S+ one.invalid.*Also refused: two.invalid/s);
  expect(await run("true")).not.toContain("refused");
  expect((await server.cli(["run", app.name, "--", "curl", "-s", "https://refused.invalid"])).stderr).toContain(remedy);
});

test("the log has each destination's verdict and bytes, through a pause and a restart", async () => {
  const app = await server.client.create({ network: { mode: "allowlist", hosts: [hosts[0]] } });
  await reach(app);
  await reach(app);
  await app.pause();
  await server.kill("SIGTERM");
  await server.start();
  const [denied, allowed] = (await app.network.log()).sort((a, b) => b.verdict.localeCompare(a.verdict));
  expect(
    [allowed, denied].map(({ host, port, verdict, connections }) => [`${host}:${port}`, verdict, connections]),
  ).toEqual([
    [hosts[0], "allowed", 2],
    [hosts[1], "denied", 2],
  ]);
  expect(allowed.received_bytes).toBeGreaterThan(10_000);
  expect((await network("log", app.name)).stdout).toMatch(new RegExp(`${hosts[0]} +allowed +2 .* KiB`));
});

test("no workspace gets past the administrator's ceiling", async () => {
  onTestFinished(() => server.client.networkCeiling({ mode: "open" }));
  const [open, listed] = [
    await server.client.create(),
    await server.client.create({ network: { mode: "allowlist", hosts } }),
  ];
  await reach(open);
  await network("ceiling", "allowlist", hosts[0]);
  expect([await reach(open), await reach(listed)]).toEqual(["200 403", "200 403"]);
  expect(await sh(open, `curl -s http://${hosts[1]}`)).toContain("Only an administrator");
});
