import { expect, test } from "vitest";
import { sh, startServer } from "../test/support/server.js";
import { randomFor, short } from "./support/run.js";
import { judge } from "./support/serial-order.js";
import { isOutOfReach, justStarted, nameStep, workspaceStep } from "./support/workspace-model.js";

const clients = 50;
const workspaces = 4;
const [bouts, turns] = short ? [1, 4] : [4, 8];

let server;

const saw = (seen, needsLive = false) => ({ kind: "saw", seen, needsLive, onlyLooks: true });
const mayHaveWoken = (times) => Array(times).fill({ kind: "mayHaveWoken", isOptional: true });
const mayHaveAdded = (file, word) => ({ kind: "mayHaveAdded", file, word, isOptional: true });
/** What a file request is told when a pause, a rewind or a delete comes between its steps. */
const cutShort = ["workspace_stopping", "file_changed"];

/** The files of a fork that no other client knows of. */
async function filesOf(fork) {
  const [log, notes] = (await fork.run(["sh", "-c", "cat log; printf @; sed '$d' notes"])).stdout.split("@");
  await fork.delete();
  return { log, notes };
}

/**
 * Each resolves to its events, or to a function that learns them after its time has been taken. `ifRefused` are the
 * events that it may have had before a refusal.
 */
const operations = {
  command: {
    weight: 8,
    async run({ app }, word) {
      const ran = await app.run(["flock", "log", "sh", "-c", `cat log; echo ${word} >>log`]);
      // A delete may take the output before it is read.
      const after = ran.truncated ? undefined : ran.stdout;
      if (ran.exit_code === 0) return [...mayHaveWoken(1), { kind: "added", file: "log", word, after }];
      expect(ran).toMatchObject({ ended_by: "pause" });
      return [...mayHaveWoken(1), saw({ phase: "running" }), mayHaveAdded("log", word)];
    },
  },
  edit: {
    weight: 3,
    async run({ app }, word) {
      const { lines } = await app.files.edit("notes", "END", `${word}\nEND`);
      return [...mayHaveWoken(3), { kind: "added", file: "notes", word, position: lines[0] }];
    },
    ifRefused: (word, wasCut) => [...mayHaveWoken(4), ...(wasCut ? [mayHaveAdded("notes", word)] : [])],
  },
  read: {
    weight: 4,
    run: async ({ app }) => [saw({ log: (await app.files.read("log")).lines.map((line) => `${line}\n`).join("") })],
    ifRefused: () => [],
  },
  status: {
    weight: 4,
    async run({ app }) {
      const { state, lease } = await app.status();
      return [saw({ phase: state === "sealing" ? "running" : state, ...(lease && { token: lease.fencing_token }) })];
    },
  },
  pause: {
    weight: 2,
    async run({ app }) {
      const { released, state } = await app.pause();
      return [{ kind: "paused", released, state, onlyLooks: !released }];
    },
  },
  fork: {
    weight: 2,
    async run({ app }) {
      const fork = await app.fork();
      return async () => [saw(await filesOf(fork), true)];
    },
  },
  snapshot: {
    weight: 2,
    async run({ app, snapshots }) {
      const { id } = await app.snapshot();
      return async () => {
        const fork = await app.fork(undefined, { snapshot: id }).catch((error) => {
          expect(error.code).toMatch(/^workspace_(archived|not_found)$/);
        });
        if (!fork) return [saw({}, true)];
        const files = await filesOf(fork);
        snapshots.push({ id, files });
        return [saw(files, true)];
      };
    },
  },
  rewind: {
    weight: 1,
    async run({ app, snapshots }, _word, random) {
      const { id, files } = random.pick(snapshots);
      expect((await app.rewind(id)).snapshot.id).toBe(id);
      return [{ kind: "rewound", files }];
    },
  },
  archive: {
    weight: 1,
    async run({ app }, _word, random) {
      const pause = random() < 0.5;
      await app.archive({ pause });
      return [{ kind: "archived", pause }];
    },
  },
  unarchive: {
    weight: 4,
    async run({ app }) {
      const { state } = await app.unarchive();
      return [{ kind: "unarchived", state, onlyLooks: state === "running" }];
    },
  },
  delete: { weight: 0, run: ({ app }) => app.delete().then(() => [{ kind: "deleted" }]) },
};
const menu = Object.entries(operations).flatMap(([name, { weight }]) => Array(weight).fill(name));

async function perform(name, subject, word, random) {
  const { run, ifRefused } = operations[name];
  const start = performance.now();
  const result = await run(subject, word, random).catch((error) => {
    if (ifRefused && cutShort.includes(error.code)) return ifRefused(word, true);
    if (!error.code) throw error;
    return [...(ifRefused?.(word) ?? []), { kind: "refused", error: error.code, onlyLooks: true }];
  });
  const end = performance.now();
  for (const event of Array.isArray(result) ? result : await result()) subject.history.push({ start, end, event });
}

/** Takes a name that every client wants, and gives it back. */
async function contend(history) {
  const noted = async (work, eventOf) => {
    const start = performance.now();
    const result = await work();
    history.push({ start, end: performance.now(), event: eventOf(result) });
    return result;
  };
  const made = await noted(
    () => server.client.create({ name: "wanted" }).catch((error) => expect(error.code).toBe("name_taken") && undefined),
    (app) => (app ? { kind: "took", id: app.id } : { kind: "found taken", onlyLooks: true }),
  );
  if (made)
    await noted(
      () => made.delete(),
      () => ({ kind: "freed", id: made.id }),
    );
}

async function newSubject() {
  const app = await server.client.create();
  await sh(app, ": >log; echo END >notes");
  return { app, history: [], snapshots: [{ id: (await app.snapshot()).id, files: { log: "", notes: "" } }] };
}

/** Resolves to each workspace's history. */
async function race(bout, naming) {
  const subjects = await Promise.all(Array.from({ length: workspaces }, newSubject));
  let begun = 0;
  const act = async (_, client) => {
    const random = randomFor(`${bout} ${client}`);
    for (let turn = 1; turn <= turns; turn++) {
      if (random() < 0.1) await contend(naming);
      // Deletes come near the end, since little can happen after one.
      const name = ++begun > 0.9 * clients * turns && random() < 0.3 ? "delete" : random.pick(menu);
      await perform(name, random.pick(subjects), `${client}.${turn}`, random);
    }
  };
  await Promise.all(Array.from({ length: clients }, act));
  for (const subject of subjects) for (const name of ["status", "read", "delete"]) await perform(name, subject);
  expect(await server.client.list()).toEqual([]);
  return subjects.map(({ history }) => history);
}

test("the checker rejects a lost write, a stale read and work after a delete, and accepts them where time allows", () => {
  const verdict = (...history) =>
    judge(
      history.map(([start, end, event]) => ({ start, end, event })),
      justStarted,
      workspaceStep,
      isOutOfReach,
    ).verdict === "serial";
  const write = (word, after) => ({ kind: "added", file: "log", word, after });
  expect(verdict([0, 3, write("b", "a\n")], [1, 2, write("a", "")])).toBe(true);
  expect(verdict([0, 3, write("b", "")], [1, 2, write("a", "")])).toBe(false);
  expect(verdict([0, 2, write("a", "")], [1, 4, saw({ log: "" })])).toBe(true);
  expect(verdict([0, 2, write("a", "")], [3, 4, saw({ log: "" })])).toBe(false);
  expect(verdict([0, 2, { kind: "deleted" }], [1, 3, { kind: "deleted" }])).toBe(false);
  const edit = { kind: "added", file: "notes", word: "a", position: 1 };
  expect(verdict([0, 2, { kind: "deleted" }], [1, 3, edit])).toBe(true);
  expect(verdict([0, 1, { kind: "deleted" }], [2, 3, edit])).toBe(false);
  const emptied = { kind: "rewound", files: { log: "", notes: "" } };
  expect(verdict([0, 1, write("a", "")], [2, 5, emptied], [3, 4, saw({ log: "" })])).toBe(true);
  expect(verdict([0, 1, write("a", "")], [5, 6, emptied], [3, 4, saw({ log: "" })])).toBe(false);
});

test(`${clients} clients on ${workspaces} workspaces get only results that some serial order allows`, async () => {
  const [histories, naming] = [[], []];
  server = await startServer();
  try {
    for (let bout = 0; bout < bouts; bout++) histories.push(...(await race(bout, naming)));
  } finally {
    await server.close();
  }
  const judged = histories.map((history) => judge(history, justStarted, workspaceStep, isOutOfReach));
  const withVerdict = (wanted) => judged.filter(({ verdict }) => verdict === wanted);
  const steps = judged.map(({ steps, verdict }) => steps ?? verdict);
  console.log(`${bouts * clients * turns} operations. Steps to each history's serial order: ${steps.join(", ")}`);
  expect(withVerdict("not serial").map((each) => JSON.stringify(each))).toEqual([]);
  expect(withVerdict("serial").length).toBeGreaterThanOrEqual(judged.length / 2);
  expect(judge(naming, null, nameStep)).toMatchObject({ verdict: "serial" });
  expect(histories.flat().filter(({ event }) => event.kind === "added").length).toBeGreaterThan(bouts);
});
