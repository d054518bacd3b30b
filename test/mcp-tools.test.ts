import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { serveRepo } from "./support/git-server.js";
import { connectStdio, gate, shell } from "./support/mcp.js";
import { startServer } from "./support/server.js";

const repo = await serveRepo({ "README.md": "hello from the repo" });
const server = await startServer({ env: { COPPICE_EGRESS_ALLOW: repo.allow } });
const { client, call, close } = await connectStdio(server);
const app = await server.client.create({ name: "app" });
const run = (argv, more = {}) => call("run_command", { environment: "app", argv, ...more });

afterAll(async () => {
  await close();
  await server.close();
  await repo.close();
});

describe("the list of tools", () => {
  // Clients ask for approval by these. A new tool needs a row, chosen by the worst that any of its arguments can do.
  test("marks each tool by the worst that it can do", async () => {
    const marksOf = ({ readOnlyHint, destructiveHint, openWorldHint }) =>
      [readOnlyHint ? "reads" : destructiveHint ? "destroys" : "adds", openWorldHint && "open"].filter(Boolean).join();
    const { tools } = await client.listTools();
    expect(Object.fromEntries(tools.map(({ name, annotations }) => [name, marksOf(annotations)]))).toEqual({
      create_environment: "adds,open",
      list_environments: "reads",
      get_environment: "reads",
      run_command: "destroys,open",
      checkpoint_environment: "adds",
      pause_environment: "destroys",
      delete_environment: "destroys",
      expose_port: "destroys,open",
      list_ports: "reads",
      revoke_port: "destroys",
      get_credit_balance: "reads",
      read_file: "reads",
      write_file: "destroys",
      edit_file: "destroys",
      search_files: "reads",
      push_code: "destroys,open",
      pull_code: "destroys",
      merge_environment: "destroys",
      diff_environment: "reads",
      run_many: "destroys,open",
      get_job: "reads",
      kill_job: "destroys",
      set_service: "destroys,open",
      remove_service: "destroys",
      snapshot_environment: "adds",
      rewind_environment: "destroys",
      list_images: "reads",
      save_template: "adds",
    });
  });

  test("has the tools that other clients know, with their required arguments", async () => {
    const { tools } = await client.listTools();
    expect(Object.fromEntries(tools.map(({ name, inputSchema }) => [name, inputSchema.required ?? []]))).toMatchObject({
      create_environment: [],
      list_environments: [],
      get_environment: ["environment"],
      run_command: ["environment", "argv"],
      checkpoint_environment: ["environment"],
      pause_environment: ["environment"],
      delete_environment: ["environment"],
      expose_port: ["environment", "port"],
      list_ports: ["environment"],
      revoke_port: ["environment", "port"],
      get_credit_balance: [],
    });
    const readOnly = tools.filter((tool) => tool.annotations.readOnlyHint).map((tool) => tool.name);
    expect(readOnly.sort().join(" ")).toBe(
      "diff_environment get_credit_balance get_environment get_job list_environments list_images list_ports read_file search_files",
    );
    const added =
      "read_file write_file edit_file search_files push_code pull_code merge_environment diff_environment run_many get_job kill_job set_service remove_service snapshot_environment rewind_environment list_images save_template";
    expect(
      tools
        .slice(11)
        .map(({ name }) => name)
        .sort(),
    ).toEqual(added.split(" ").sort());
  });

  test("fits what real clients accept", async () => {
    expect(Buffer.byteLength(client.getInstructions())).toBeLessThan(2000);
    for (const { title, description, inputSchema } of (await client.listTools()).tools) {
      expect(title).toBeTruthy();
      expect(Buffer.byteLength(description)).toBeLessThan(2000);
      expect(JSON.stringify(inputSchema)).not.toMatch(/anyOf|oneOf|\$ref|propertyNames/);
      for (const property of Object.values(inputSchema.properties)) {
        expect(property.description).toBeTruthy();
        expect("items" in property).toBe(property.type === "array");
      }
    }
  });

  test("is shorter for a token that is good for one workspace", async () => {
    const narrow = await connectStdio(server, { env: { COPPICE_API_KEY: await app.token() } });
    onTestFinished(narrow.close);
    const names = (await narrow.client.listTools()).tools.map((tool) => tool.name);
    expect(names).toContain("run_command");
    expect(names).not.toContain("create_environment");
    expect(await narrow.call("create_environment")).toMatchObject({ isError: true });
  });
});

describe("create_environment", () => {
  test("clones a repository to where commands start, and reports its steps", async () => {
    const steps = [];
    const onprogress = ({ message }) => steps.push(message);
    const created = await call("create_environment", { name: "cloned", repo: repo.url }, { onprogress });
    expect(created).toMatchObject({ isError: false, text: expect.stringMatching(/^Created cloned \(ws_/) });
    expect(steps.slice(0, 2)).toEqual(["Started", "Creating the environment"]);
    const { text } = await call("run_command", { environment: "cloned", argv: shell("pwd; cat README.md") });
    expect(text).toContain("/root/work\nhello from the repo");
  });

  test("says that the environment exists when the clone fails", async () => {
    const { text, isError } = await call("create_environment", { name: "half", repo: repo.url, ref: "no-such-ref" });
    expect(isError).toBe(true);
    expect(text).toMatch(/half exists, but the clone failed[\s\S]*no-such-ref/);
    expect((await call("run_command", { environment: "half", argv: ["true"] })).text).toMatch(/^exit code 0/);
  });
});

describe("run_command", () => {
  test("gives the exit code and both streams, and tells a signal from a code", async () => {
    const { text, isError } = await run(shell("echo out; echo err >&2; exit 137"));
    expect(text).toMatch(/^exit code 137 .*\n--- stdout ---\nout\n\n--- stderr ---\nerr\n$/);
    expect(isError).toBe(false);
    expect((await run(shell("kill -9 $$"))).text).toMatch(/^killed by SIGKILL/);
  });

  test("passes arguments untouched, with cwd and env, and takes null for left out", async () => {
    const { text } = await run(["sh", "-c", 'printf "%s|%s|%s" "$PWD" "$A" "$0"', "$(id) 'x'\n*"], {
      cwd: "/tmp",
      env: { A: "b" },
      timeout_ms: null,
    });
    expect(text).toContain("/tmp|b|$(id) 'x'\n*");
  });

  test("keeps the last 4,000 bytes of each stream, from a character's start", async () => {
    const { text } = await run(shell("yes 語 | head -n 500000 | tr -d '\\n'; head -c 9000 /dev/zero | tr '\\0' e >&2"));
    expect(text).toContain(`--- stdout (${1_500_000 - 3999} earlier bytes dropped) ---\n${"語".repeat(1333)}\n`);
    expect(text).toContain(`--- stderr (5000 earlier bytes dropped) ---\n${"e".repeat(4000)}`);
  });

  test("stays under 10 KiB when both streams are binary", async () => {
    const { text } = await run(shell("head -c 50000 /dev/urandom; head -c 50000 /dev/urandom >&2"));
    expect(Buffer.byteLength(text)).toBeLessThan(8300);
    expect(text.match(/earlier bytes dropped/g)).toHaveLength(2);
  });

  test("points to the shell when given a whole command line as the program", async () => {
    expect((await run(["npm test"])).text).toMatch(/^exit code 127.*\n.*\["sh", "-c"/);
  });

  test("names a timeout, with the output so far", async () => {
    const { text, isError } = await run(shell("echo began; sleep 60"), { timeout_ms: 500 });
    expect(text).toMatch(/^timed out[\s\S]*timeout_ms[\s\S]*began/);
    expect(isError).toBe(true);
  });

  test("names a pause that ended the command", async () => {
    const command = gate(app);
    const result = call("run_command", command.args);
    await command.started();
    await call("pause_environment", { environment: "app" });
    expect(await result).toMatchObject({ isError: true, text: expect.stringMatching(/^killed .* was paused/) });
  });
});

test("a pause keeps the files and is harmless twice, and an archive ends a running environment", async () => {
  const environment = { environment: "brief" };
  await call("create_environment", { name: "brief" });
  await call("run_command", { ...environment, argv: shell("echo kept >note") });
  expect((await call("pause_environment", environment)).text).toContain("is paused");
  expect(await call("pause_environment", environment)).toMatchObject({
    isError: false,
    text: expect.stringContaining("nothing changed"),
  });
  expect((await call("get_environment", environment)).text).toMatch(/State: paused\nHead snapshot: \S+, at log/);
  expect((await call("run_command", { ...environment, argv: ["cat", "note"] })).text).toContain("kept");
  expect((await call("delete_environment", environment)).text).toContain("is archived");
  expect((await call("list_environments", { match: "BRIEF" })).text).toMatch(/^brief \(ws_\w+\): archived/m);
});

test("a fork has the files, and shows in the tree and the list", async () => {
  await run(shell("echo shared >note"));
  expect((await call("checkpoint_environment", { environment: "app", name: "try" })).text).toMatch(/^try \(ws_/m);
  await call("checkpoint_environment", { environment: "try", count: 2 });
  expect((await call("run_command", { environment: "try-2", argv: ["cat", "note"] })).text).toContain("shared");
  expect((await call("get_environment", { environment: "app" })).text).toMatch(
    /Forks: 3\n {2}try: \w+\n {4}try-1: \w+\n {4}try-2: running$/,
  );
  expect((await call("get_environment", { environment: "try-2" })).text).toContain("Forked from: try, a fork of app");
  expect((await call("list_environments")).text).toMatch(/^try \(ws_\w+\): \w+, 2 forks, fork of app$/m);
});

test("expose_port gives a lasting link, says whether anything answers, and explains it", async () => {
  const port = { environment: "app", port: 8123 };
  const silent = await call("expose_port", port);
  const [url] = silent.text.split("\n");
  expect(url).toBe((await app.ports())[0].url);
  expect(silent.isError).toBe(false);
  expect(silent.text).toMatch(/Nothing answers on port 8123.*\n.*coppice open.*X-Coppice-Token.*not a copy.*pause/);
  expect((await call("expose_port", { ...port, check: false })).text).not.toContain("Nothing answers");

  await run(shell("node -e 'http.createServer().listen(8123)' >/tmp/dev.log 2>&1 &"));
  await vi.waitFor(
    async () =>
      expect((await call("expose_port", port)).text).toContain(`${url}\nPort 8123 is listening, but no service`),
    20_000,
  );
  expect((await call("list_ports", { environment: "app" })).text).toBe(`8123: ${url}`);
  expect((await call("revoke_port", port)).isError).toBe(false);
  expect((await call("list_ports", { environment: "app" })).text).toContain("no open links");
});

test("an account with no cap is told so, not given a huge number", async () => {
  expect((await call("get_credit_balance")).text).toMatch(/^Credits left: unlimited\. Used so far: [\d.]+\. /);
});

describe("bad input", () => {
  test.each([
    ["get_environment", { environment: "nowhere" }, /^workspace_not_found/],
    ["get_environment", { environment: ".." }, /^workspace_not_found/],
    ["run_command", { environment: "app", argv: [] }, /^empty_argv/],
    ["run_command", { environment: "app", argv: "ls -l" }, /^invalid_request: argv: .*expected array/],
    ["run_command", { environment: "app", command: "ls" }, /argv: missing.*"command"\n.*takes environment, argv, cwd/],
    ["expose_port", { environment: "app", port: 70000 }, /^invalid_port/],
    ["revoke_port", { environment: "app", port: 9 }, /^port_share_not_found/],
    ["create_environment", { name: "a/b" }, /^invalid_name/],
    ["create_environment", { name: "app" }, /^name_taken/],
    ["create_environment", { repo: "--upload-pack=x" }, /^invalid_repo/],
    ["create_environment", { repo: repo.url, ref: "-x" }, /^invalid_ref/],
    ["checkpoint_environment", { environment: "app", count: 0 }, /^invalid_request.*count/],
  ])("is a result with a remedy, and changes nothing: %s %j", async (name, args, refusal) => {
    const before = await server.client.list();
    const { text, isError } = await call(name, args);
    expect(text).toMatch(refusal);
    expect(text).toMatch(/\n.+$/);
    expect(isError).toBe(true);
    expect(await server.client.list()).toEqual(before);
  });

  test("is a protocol error only when the tool is unknown", async () => {
    await expect(call("no_such_tool")).rejects.toMatchObject({ code: -32602 });
  });
});

test("hundreds of environments fit in a result, which says what it left out and how to find it", async () => {
  const name = "long".repeat(14);
  const results = [
    await call("checkpoint_environment", { environment: "app", name, count: 200 }),
    await call("checkpoint_environment", { environment: "app", name, count: 200 }),
    await call("list_environments"),
    await call("get_environment", { environment: "app" }),
  ].map(({ text }) => text);
  for (const text of results) expect(Buffer.byteLength(text)).toBeLessThan(10_000);

  const [, forked, listed, shown] = results;
  expect(forked).toMatch(new RegExp(`Also made: \\d+ more, up to ${name}-400`));
  expect(shown).toMatch(/^Left out: \d+ more forks/m);
  expect(listed).toMatch(/^app \(ws_\w+\): running/m);
  const leftOut = Number(/^Left out: (\d+) more/m.exec(listed)[1]);
  expect(listed.match(/\(ws_/g).length + leftOut).toBe((await server.client.list()).length);
  expect(listed).not.toContain(`${name}-100 `);
  expect((await call("list_environments", { match: "-100" })).text).toContain(`${name}-100 `);
});
