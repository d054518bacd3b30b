import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { shellWords } from "../src/contract/wording.js";
import { connectStdio } from "./support/mcp.js";
import { project } from "./support/projects.js";
import { visit } from "./support/rest.js";
import { inMode, sh, startServer } from "./support/server.js";

const files = {
  "package.json":
    '{"name": "app", "version": "1.0.0", "scripts": {"test": "node check.js", "dev": "node dev.js"}, "dependencies": {"is-number": "7.0.0"}}',
  "check.js":
    'const answer = require("./answer.js"); console.log("got", answer); process.exit(require("is-number")(answer) && answer === 7 ? 0 : 1)\n',
  "dev.js": 'require("http").createServer((_, out) => out.end(String(require("./answer.js")))).listen(5173)\n',
  "answer.js": "// committed\n\n\n\nmodule.exports = 0;\n",
  ".gitignore": "node_modules\n",
};

let lock;

/** A repository with an unstaged change in the file that the attempts edit, a staged file and an untracked one. */
async function dirtyProject(as) {
  const server = await startServer({ as });
  onTestFinished(() => server.close());
  const { dir, run } = project(server);
  for (const [name, text] of Object.entries(files)) run(`printf %s ${shellWords([text])} >${name}`);
  lock ??= await sh(
    await server.client.create({ name: "lock" }),
    `printf %s ${shellWords([files["package.json"]])} >package.json; npm install --silent --package-lock-only; cat package-lock.json`,
  );
  run(`printf %s ${shellWords([lock])} >package-lock.json; git init -q; git add .; git commit -qm first
    sed -i s/committed/unstaged/ answer.js; echo staged >staged.txt; git add staged.txt; echo untracked >notes.txt`);
  return { server, dir, run };
}

function expectWinner(run, status) {
  expect(run("cat answer.js")).toBe("// unstaged\n\n\n\nmodule.exports = 7;");
  expect([run("git status --porcelain"), run("cat notes.txt")]).toEqual([status, "edited meanwhile"]);
}

// The README's loop, below, is the same work on root's server.
inMode("user", "the attempt loop", () => {
  test("takes an agent from a dirty tree, through twenty attempts, to the winner in that tree, in six calls", async () => {
    const { server, dir, run } = await dirtyProject("user");
    const status = run("git status --porcelain");
    const agent = await connectStdio(server);
    onTestFinished(agent.close);
    const call = async (tool, args) => {
      const { text, isError } = await agent.call(tool, args);
      expect(isError, text).toBe(false);
      return text;
    };

    await call("push_code", { environment: "app", path: dir });
    expect(await call("run_command", { environment: "app", argv: ["npm", "ci"] })).toMatch(/^exit code 0/);
    await call("checkpoint_environment", { environment: "app", count: 20 });
    for (let attempt = 1; attempt <= 20; attempt++) {
      await call("edit_file", {
        environment: `app-${attempt}`,
        path: "answer.js",
        old_text: "= 0",
        new_text: `= ${attempt}`,
      });
    }
    const table = await call("run_many", { environments: "app-*", argv: ["node", "check.js"], wait_ms: 110_000 });
    expect(table.match(/\| \+1 -1 \| got \d+ \|/g)).toHaveLength(20);
    const [, winner] = /^1 of 20 exited with 0.*^(\S+) \| exit code 0/ms.exec(table);
    run("echo edited meanwhile >notes.txt");
    await call("pull_code", { environment: winner, path: dir, apply: true });
    await call("delete_environment", { environment: "app-*" });
    expectWinner(run, status);
  });
});

test("the loop on the README's first screen runs as written", async () => {
  const { server, run } = await dirtyProject();
  const status = run("git status --porcelain");
  const lines = /^coppice create app --from[^`]*/m.exec(readFileSync("README.md", "utf8"))[0].trim().split("\n");
  const { command, args } = server.command([]);
  const coppice = `coppice() { COPPICE_HOME=${shellWords([server.home])} ${shellWords([command, ...args])} "$@"; }`;
  const said = [];
  for (const line of lines) {
    if (line.includes("npm test")) {
      await server.client.workspace("app-7").run(["sed", "-i", "s/= 0/= 7/", "answer.js"]);
      run("echo edited meanwhile >notes.txt");
    }
    said.push(run(`${coppice}; set +e; ${line}\necho "exit $?"`));
  }
  expect(said.map((text) => text.at(-1)).join()).toBe("0,0,0,1,0,0,0");
  expect(said[3]).toMatch(/^app-7 +exit 0 .* \+1 -1 .* got 7$/m);
  const [link] = /^http:\/\/\w+\.localhost\S+/.exec(said[5]);
  expect((await visit(link, { headers: { "x-coppice-token": server.token } })).body).toBe("7");
  expectWinner(run, status);
});
