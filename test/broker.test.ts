import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { connectStdio, shell } from "./support/mcp.js";
import { servePrivately } from "./support/private-servers.js";
import { call, visit } from "./support/rest.js";
import { inEachMode, sh, startServer } from "./support/server.js";

const newToken = () => `tok_${randomBytes(18).toString("hex")}`;

/** The value, and what its base64 holds at each of the three alignments. */
const formsOf = (value) => [value, ...[0, 1, 2].map((skip) => btoa(value.slice(skip)).slice(0, 40))];

inEachMode("a brokered secret", (as, testOnce) => {
  let server;
  let site;
  let app;
  const values = [newToken()];
  const get = (workspace, path = "/", more = "") =>
    sh(workspace, `curl -s ${more} -H "Authorization: Bearer $TOKEN" ${site.url}${path}`);
  beforeAll(async () => {
    site = await servePrivately(values[0]);
    server = await startServer({ as, env: { COPPICE_EGRESS_ALLOW: site.host, NODE_EXTRA_CA_CERTS: site.certificate } });
    const added = await server.cli(["secret", "add", "TOKEN", "--host", site.host, "--preset", "npm"], {
      input: `${site.token}\n`,
    });
    expect(added).toMatchObject({ code: 0, stdout: expect.stringContaining("placeholder") });
    await server.cli(["create", "app", "--secret", "TOKEN"]);
    app = server.client.workspace("app");
  });
  afterAll(() => Promise.all([server.close(), site.close()]));

  testOnce("lets create_environment clone a private repository, and git push to it, with no set-up", async () => {
    const agent = await connectStdio(server);
    onTestFinished(agent.close);
    const repo = `${site.url}/repo.git`;
    expect((await agent.call("create_environment", { repo })).text).toMatch(
      /clone failed.*`secrets`.*TOKEN \(localhost/s,
    );
    expect(await agent.call("create_environment", { name: "private", repo, secrets: ["TOKEN"] })).toMatchObject({
      isError: false,
    });
    const script = "head -c 3000000 /dev/urandom >big && git add big && git commit -qm Pushed && git push -q";
    expect((await agent.call("run_command", { environment: "private", argv: shell(script) })).text).toMatch(
      /^exit code 0/,
    );
    expect(site.git("log", "--format=%s")).toBe("Pushed\nPrivate start");
    expect((await agent.call("get_environment", { environment: "private" })).text).toContain(
      `TOKEN: a placeholder, good for ${site.host}`,
    );
  });

  test("authenticates npm, curl, Python and Node's fetch", async () => {
    const install = `mkdir -p p; cd p; npm init -y >/dev/null; npm install --silent --no-audit --registry ${site.url} private-pkg; node -p 'require("private-pkg")'`;
    const python = `import os, urllib.request as u; print(u.urlopen(u.Request("${site.url}", headers={"Authorization": "Bearer " + os.environ["TOKEN"]})).read().decode())`;
    const node = `fetch("${site.url}", { headers: { authorization: "Bearer " + process.env.TOKEN } }).then((r) => r.text()).then(console.log)`;
    const scripts = [install, `python3 -c '${python}'`, `node -e '${node}'`, `curl -s -u "me:$TOKEN" ${site.url}`];
    const said = await Promise.all([...scripts.map((script) => sh(app, script)), get(app, "/", "--noproxy ''")]);
    expect(said).toEqual(["from the private registry", ...Array(4).fill("welcome")]);
    const entry = (await app.network.log()).find(({ secrets }) => secrets.length > 0);
    expect(entry).toMatchObject({ verdict: "allowed", secrets: ["TOKEN"] });
    expect(Math.min(entry.sent_bytes, entry.received_bytes)).toBeGreaterThan(0);
  });

  testOnce("that is echoed, compressed, comes back as its placeholder", async () => {
    const placeholder = await sh(app, "echo $TOKEN");
    const answer = await get(app, "/echo", "--compressed -i");
    expect(answer.split(placeholder)).toHaveLength(3);
    await sh(app, `curl -s --compressed -u "me:$TOKEN" ${site.url}/echo | tee echoed`);
  });

  testOnce("streams events one by one", async () => {
    const script = `curl -sN -H "Authorization: Bearer $TOKEN" ${site.url}/events`;
    const onOutput = (_fd, data) => Buffer.from(data).includes("first") && site.streams.pop().end("data: second\n\n");
    expect((await app.run(shell(script), { onOutput })).stdout).toBe("data: first\n\ndata: second\n\n");
  });

  testOnce("is of no use to another workspace, or through a link", async () => {
    const placeholder = await sh(app, "echo $TOKEN");
    const other = await server.client.create();
    expect(await sh(other, `curl -s -H "Authorization: Bearer ${placeholder}" ${site.url}`)).toBe("who are you?");
    for (const port of [Number(site.host.split(":")[1]), Number(await sh(app, "echo $http_proxy | sed 's/.*://'"))]) {
      await expect(app.expose(port)).rejects.toMatchObject({ code: "invalid_port" });
    }
    const before = site.seen.length;
    const headers = { "x-coppice-token": server.token, authorization: `Bearer ${placeholder}` };
    expect([(await visit((await app.expose(443)).url, { headers })).status, site.seen.length]).toEqual([502, before]);
  });

  testOnce("can be narrowed to methods and paths", async () => {
    await server.client.secrets.add({
      name: "NARROW",
      value: site.token,
      hosts: [site.host],
      methods: ["get"],
      paths: ["/v1/"],
    });
    const narrow = await server.client.create({ secrets: ["NARROW"] });
    const status = (more) =>
      sh(narrow, `curl -s -o /dev/null -w '%{http_code}' --path-as-is -H "Authorization: Bearer $NARROW" ${more}`);
    const tries = [`${site.url}/v1/a`, `-X POST ${site.url}/v1/a`, `${site.url}/admin`, `${site.url}/v1/../admin`];
    expect(await Promise.all(tries.map(status))).toEqual(["200", "403", "403", "403"]);
    await server.client.secrets.remove("NARROW");
  });

  testOnce("is rotated and revoked in running forks too, and lasts through a new key and a restart", async () => {
    const fork = await (await app.fork()).fork();
    const placeholder = await sh(fork, "echo $TOKEN");
    site.token = newToken();
    values.push(site.token);
    expect(await get(fork)).toBe("who are you?");
    await server.cli(["secret", "rotate", "TOKEN"], { input: site.token });
    expect(await get(fork)).toBe("welcome");
    expect((await server.cli(["secret", "rotate-key"])).stdout).toContain("1 secret");
    await server.kill();
    await server.start();
    expect(await get(fork)).toBe("welcome");
    await server.cli(["secret", "revoke", "TOKEN", "app"]);
    expect(await sh(fork, `echo "[$TOKEN]"; curl -s -H "Authorization: Bearer ${placeholder}" ${site.url}`)).toBe(
      "[]\nwho are you?",
    );
    await server.cli(["secret", "grant", "TOKEN", "app"]);
    expect(await get(fork)).toBe("welcome");
  });

  testOnce("is found nowhere afterwards: not in the guest, the home, the logs, a route or an export", async () => {
    await sh(app, "sleep 300 >/dev/null 2>&1 &");
    const guest = await sh(
      app,
      "env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline /dev/secrets/.npmrc echoed 2>/dev/null || true",
    );
    const routes = await Promise.all(
      ["/secrets", "/workspaces/app/secrets", "/workspaces/app/events", "/workspaces/app/network/log"].map((path) =>
        call(server, "GET", path),
      ),
    );
    const exported = join(server.dir, "app.export");
    expect((await server.cli(["export", "app", exported])).code).toBe(0);
    // An export is compressed. Its content is searched where an import unpacks it.
    expect((await server.cli(["import", exported, "imported"])).code).toBe(0);
    expect(await sh(server.client.workspace("imported"), 'echo "[$TOKEN]"; grep -c authorization echoed')).toBe(
      "[]\n1",
    );

    const search = (forms) =>
      spawnSync("grep", ["-rlsF", "-D", "skip", ...forms.flatMap((form) => ["-e", form]), server.dir], {
        encoding: "utf8",
      }).stdout;
    const forms = values.flatMap(formsOf);
    expect(forms.filter((form) => [guest, server.log, JSON.stringify(routes)].join().includes(form))).toEqual([]);
    expect(search(forms)).toBe("");
    expect(search([await sh(app, "echo $TOKEN")])).toMatch(/coppice\.db.*\/jobs\/|\/jobs\/.*coppice\.db/s);
  });
});
