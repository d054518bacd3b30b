// What goes on while an operation runs: programs write, or the run is cut. Each takes `{random, run, ...}`, runs the
// operation once, and says what it did. The caller then runs the operation again in peace.

import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { quote } from "./edits.js";
import { marksIn } from "./tree.js";

export const savingSuffix = ".saving";

/** How each starts, and how it writes `$mark` to `$file`. */
const writers = {
  appender: [":", 'echo $mark >>"$file"'],
  logger: ['exec 3>>"$file"', "echo $mark >&3"],
  editor: [
    'text=$(cat "$file")',
    `text="$text\n$mark"; echo "$text" >"$file${savingSuffix}" && mv -T "$file${savingSuffix}" "$file"`,
  ],
};

/** A program writes to one file, from a random moment until the run has ended. Gives the marks that it wrote. */
export async function withWriter({ random, run, usualMs, tree, path, stem, log }) {
  const kind = random.pick(Object.keys(writers));
  const [open, write] = writers[kind];
  const [delay, stop] = [random(), quote(`${tree.scratch}/stop-${stem}`)];
  log(`  meanwhile, from ${Math.round(delay * 100)}% of the way, ${tree.name}'s ${kind} writes to ${path}`);
  const writing = tree.run(`file=${quote(`./${path}`)}; [ -f "$file" ] && [ ! -L "$file" ] || exit 0
    ! grep -qaP '\\0' "$file" || exit 0
    end=$(head -n1 "$file" | tr -cd '\\r'); ${open}; sleep ${((delay * usualMs) / 1000).toFixed(3)}
    for n in $(seq 100 250); do
      mark=m${stem}\${n}x$end; [ ! -e ${stop} ] && [ ! -L "$file" ] || break
      { ${write}; } 2>/dev/null && echo $mark; sleep 0.01
    done`);
  const [outcome] = await Promise.allSettled([run()]);
  await tree.run(`: >${stop}`);
  const marks = marksIn(await writing);
  if (outcome.status === "rejected") throw outcome.reason;
  return { marks, overwrites: kind === "editor" };
}

/**
 * A `git` that does `then` in place of its call number `at`. On the side that `writes`, it may instead stop while it
 * gives the contents of the files, so some are written and some are not. The real git is on `path`.
 */
function gitThatStops(random, writes, path, calls, then) {
  const at = !writes || random() < 0.4 ? 1 + random.below(30) : undefined;
  const bytes = 60 + random.below(150);
  const stop = at
    ? `echo >>${calls}; [ $(wc -l <${calls}) -lt ${at} ] || { ${then}; }`
    : `case "$*" in *"--batch --buffer") git "$@" | head -c ${bytes}; sleep 0.1; ${then};; esac`;
  return {
    script: `#!/bin/sh\nPATH=${quote(path)}\n${stop}\nexec git "$@"\n`,
    when: at ? `at git's call ${at}` : `${bytes} bytes into the files`,
  };
}

/**
 * Stalls the workspace's git, and then does `cut`. Resolves to whether the run came so far. No snapshot holds /dev/shm,
 * so git works in each of them.
 */
async function cutInWorkspace({ random, run, tree, to, log }, what, cut) {
  const { script, when } = gitThatStops(
    random,
    tree === to,
    "/usr/bin:/bin",
    "/dev/shm/calls",
    "[ ! -p /dev/shm/stalled ] || { echo cut >/dev/shm/stalled; exec sleep 600; }",
  );
  log(`  ${what} ${when}`);
  const wrapper = "/usr/local/bin/git";
  await tree.run(
    `rm -f /dev/shm/calls /dev/shm/stalled; mkfifo /dev/shm/stalled; printf %s ${quote(script)} >${wrapper}; chmod +x ${wrapper}`,
  );
  const stalled = tree.run("cat /dev/shm/stalled");
  const running = run();
  const isCut = await Promise.race([stalled.then(() => true), running.then(() => false)]);
  if (isCut) await cut(running.catch(() => {}));
  await tree.run(`rm ${wrapper}; ${isCut ? "" : "echo >/dev/shm/stalled"}`);
  await stalled;
  return isCut;
}

export const cuts = {
  async abort({ random, run, usualMs, log }) {
    const share = random();
    log(`  it is aborted ${Math.round(share * 100)}% of the way`);
    const signal = AbortSignal.timeout(Math.round(share * usualMs));
    return run({ signal }).then(
      () => false,
      (error) => signal.aborted || Promise.reject(error),
    );
  },

  pause: (context) =>
    cutInWorkspace(context, `${context.tree.name} is paused`, async (ended) => {
      await context.tree.workspace.pause();
      await ended;
    }),

  crash: (context) =>
    cutInWorkspace(context, "the server is killed", async (ended) => {
      const { server, tree } = context;
      await server.kill();
      await ended;
      await server.start();
      // The stalled git would never end by itself, as a real one does.
      await tree.workspace.pause();
    }),

  async kill({ random, server, user, command, log }) {
    const bin = join(user.scratch, `bin-${random.below(1e9)}`);
    const { script, when } = gitThatStops(
      random,
      command.includes("--apply"),
      process.env.PATH,
      quote(`${bin}/calls`),
      "kill -9 $PPID; exit 1",
    );
    log(`  the CLI is killed ${when}`);
    mkdirSync(bin);
    writeFileSync(join(bin, "git"), script, { mode: 0o755 });
    const cli = server.spawn(command, {
      ...{ PATH: `${bin}:${process.env.PATH}`, TMPDIR: bin, COPPICE_HOME: process.env.COPPICE_HOME },
      ...{ COPPICE_URL: server.url, COPPICE_TOKEN: server.token },
    });
    for (const stream of [cli.stdout, cli.stderr]) stream.resume();
    const [, signal] = await once(cli, "exit");
    return signal === "SIGKILL";
  },
};
