import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { program, startServer } from "./support/server.js";

let server;
beforeAll(async () => {
  server = await startServer();
  for (const name of ["shop", "old-shop"]) await server.client.create({ name });
  await server.client.workspace("old-shop").archive({ pause: true });
  mkdirSync(join(server.dir, "bin"));
  symlinkSync(program, join(server.dir, "bin/coppice"));
  writeFileSync(join(server.dir, "settings.toml"), "");
});
afterAll(() => server.close());

/** Types each line and Tab into bash on a terminal, and gives the lines as they then stand. */
async function completed(lines, env = {}) {
  const { dir } = server;
  const show = `bind -x '"\\C-t": echo "<$READLINE_LINE>"; READLINE_LINE='`;
  writeFileSync(join(dir, "rc"), `eval "$(coppice completion bash)"; ${show}; PS1=ready`);
  const bash = spawn("script", ["-qec", "bash --rcfile rc", "/dev/null"], {
    cwd: dir,
    env: { ...server.env, PATH: `${dir}/bin:${server.env.PATH}`, TERM: "dumb", ...env },
  });
  let screen = "";
  bash.stdout.on("data", (data) => {
    screen += data;
  });
  while (!screen.includes("ready")) await once(bash.stdout, "data");
  bash.stdin.write(`${lines.map((line) => `coppice ${line}\t\x14`).join("")}exit\n`);
  await once(bash, "close");
  return [...screen.matchAll(/<coppice (.*?)>/g)].map(([, line]) => line.trimEnd());
}

test("Tab in bash completes commands, options, choices, files and live workspaces", async () => {
  const cases = {
    unar: "unarchive",
    "secret gr": "secret grant",
    "fork shop --cou": "fork shop --count",
    "connect curs": "connect cursor",
    "serve --config sett": "serve --config settings.toml",
    "run s": "run shop",
    "run --timeout=5s s": "run --timeout=5s shop",
    "secret grant TOKEN s": "secret grant TOKEN shop",
    "pause o": "pause o",
    "create s": "create s",
    "run shop -- s": "run shop -- s",
  };
  expect(await completed(Object.keys(cases))).toEqual(Object.values(cases));
});

test("Tab starts no server", async () => {
  const COPPICE_HOME = join(server.dir, "unused");
  expect(await completed(["run s"], { COPPICE_HOME })).toEqual(["run s"]);
  expect(existsSync(COPPICE_HOME)).toBe(false);
});
