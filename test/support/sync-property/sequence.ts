// One random sequence of edits on both sides, and of pushes, applies, merges and pulls between them.

import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, test, vi } from "vitest";
import { seeded } from "../../../stress/support/run.js";
import { gitEnv, project } from "../projects.js";
import { sh, startServer } from "../server.js";
import { kinds, projectScript, quote, randomEdit, usualPath } from "./edits.js";
import { apply, fork, merge, pull, push, undo } from "./operations.js";
import { Tree } from "./tree.js";

/** After the first push. Most sequences are short, so that 2,000 can be run. */
const roundsOf = (number) => (number % 10 === 0 ? 7 : 2);
const operations = [
  ...Array(3).fill((world, tree) => push(world, tree, "plain")),
  ...Array(2).fill((world, tree) => push(world, tree, "merge")),
  ...Array(2).fill((world, tree) => push(world, tree, "rebase")),
  (world, tree) => push(world, tree, "force"),
  ...Array(8).fill(apply),
  ...Array(2).fill(pull),
  ...Array(2).fill(merge),
  undo,
];

/** How often each thing has happened, in all sequences. */
export const tally = {};

/** A new workspace costs as much as two operations, so each server's is emptied and used for several sequences. */
const spares = new Map();
const sequencesInOneWorkspace = 10;

async function emptyWorkspace(server) {
  const spare = spares.get(server);
  if (spare && ++spare.uses <= sequencesInOneWorkspace) {
    await sh(spare.workspace, "rm -rf ~/work /var/lib/coppice/code /tmp/stop-* /usr/local/bin/git");
    return spare.workspace;
  }
  await spare?.workspace.delete();
  spares.set(server, { workspace: await server.client.create(), uses: 1 });
  return spares.get(server).workspace;
}

class World {
  steps = [];
  workspaces = [];
  /** The branches that the user has pulled to. */
  pulled = [];
  marks = 0;

  constructor(server, name) {
    this.server = server;
    this.random = seeded(name);
    this.kind = this.random.pick(kinds);
    this.busy = usualPath(this.random, this.kind);
    this.scratch = mkdtempSync(join(server.dir, "sequence-"));
    this.oracle = join(this.scratch, "oracle");
    const dir = join(this.scratch, "my project");
    execFileSync(
      "sh",
      ["-ec", 'cp -a "$1" "$2"; git init -q --bare --template= "$3"', "-", this.template(), dir, this.oracle],
      { env: gitEnv },
    );
    this.user = Tree.ofUser(dir, this.scratch);
    this.log(`a project with ${this.kind.join(", ") || "nothing special"}`);
  }

  template() {
    const dir = join(this.server.dir, "templates", `project ${this.kind}`);
    mkdirSync(join(dir, ".."), { recursive: true });
    if (!existsSync(dir)) renameSync(project(this.server, projectScript(this.kind)).dir, dir);
    return dir;
  }

  log = (line) => void this.steps.push(line);

  count(what, times = 1) {
    tally[what] = (tally[what] ?? 0) + times;
  }

  add(workspace) {
    const tree = Tree.ofWorkspace(`w${this.workspaces.length + 1}`, workspace);
    this.workspaces.push(Object.assign(tree, { ownBranches: new Set() }));
    return tree;
  }

  async edit(tree, count) {
    const branches = [
      "main",
      "side",
      "origin/main",
      ...(tree.workspace ? ["pushed/main"] : [...this.pulled, ...this.pulled]),
    ];
    const edits = Array.from({ length: count }, () => randomEdit(this, `m${++this.marks}x`, branches));
    // Edits in different parts of one file, which git merges cleanly.
    const part = ["top", "bottom", "middle"][this.workspaces.indexOf(tree) + 1];
    const [dice, busy] = [this.random(), quote(`./${this.busy}`)];
    if (dice < 0.5) edits.push(`${part} ${busy} m${++this.marks}x`);
    if (dice < 0.25 && tree.workspace) edits.push(`stage ${busy}`);
    if (edits.length === 0 && tree.state) return;
    this.log(`${tree.name}: ${edits.join("; ").replaceAll("\n", "\\n")}`);
    for (const [, name] of edits.join().matchAll(/\bbranch m(\w+)/g)) tree.ownBranches?.add(`refs/heads/topic-${name}`);
    await tree.look(edits);
  }

  async run(rounds) {
    const { random, user } = this;
    await this.edit(user, random.below(6));
    await push(this, this.add(await emptyWorkspace(this.server)), "first");
    for (let round = 0; round < rounds; round++) {
      const operation = random.pick(operations);
      if (this.workspaces.length === 1 && (operation === merge || random() < 0.04))
        await fork(this, this.workspaces[0]);
      await this.edit(user, random.below(5));
      for (const tree of this.workspaces) await this.edit(tree, random.below(7));
      await operation(this, random.pick(this.workspaces));
    }
  }
}

/** The seed and the number decide every choice. Gives the steps, which a failure has too. */
export async function runSequence(server, seed, number) {
  const world = new World(server, `${seed}.${number}`);
  try {
    await world.run(roundsOf(number));
    return world.steps;
  } catch (error) {
    const again = `npm run stress -- --seed ${seed} --sequence ${number} code`;
    error.message = [error.message, "", ...world.steps, "", `To run it again: ${again}`].join("\n");
    throw error;
  } finally {
    for (const { workspace } of world.workspaces.slice(1)) await workspace.delete();
    execFileSync("rm", ["-rf", world.scratch]);
  }
}

/** Declares a test for each of these sequences, on one server. */
export function testSequences(seed, first, last) {
  let server;
  beforeAll(async () => {
    server = await startServer();
    vi.stubEnv("COPPICE_HOME", server.home);
  });
  afterAll(() => server.close());
  for (let number = first; number <= last; number++)
    test(`sequence ${number} loses nothing, and merges as git does`, () => runSequence(server, seed, number));
}
