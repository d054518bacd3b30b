import { expect } from "vitest";
import { eventually, sh } from "../../test/support/server.js";

/** Both overlays, and a directory that comes and goes. */
const paths = ["/root/a", "/root/b", "/root/d/c", "/root/d/e/f", "/etc/g", "/opt/h", "/usr/i"];
const listing = `grep -sH . ${paths.join(" ")} || true`;
/** It outlasts a pause's SIGTERM, so that a server can die between that and the SIGKILL. */
const counting = (stubborn) =>
  `${stubborn ? 'trap "" TERM;' : ""} i=0; until [ -e /dev/shm/stop ]; do echo $((i+=1)); sleep 0.05; done 2>&-; rm /dev/shm/stop; echo end; exit 7`;

const textOf = (files) => paths.flatMap((path) => (path in files ? `${path}:${files[path]}` : [])).join("\n");

/**
 * A few related workspaces, with what the server has acknowledged of them. One operation is under way at a time. If it
 * is not acknowledged, `settle` finds out whether it happened, and accepts nothing between the two.
 */
export class Family {
  /** Each has its `handle`, its `files`, its `snapshots`' files by id, and perhaps a `counter` job. */
  members = [];
  /** A log may then lack a stretch, if its job's outcome says so. */
  hasMetFullDisk = false;
  private templateFiles;
  private doubt;
  private made = 0;

  constructor(
    readonly client,
    private readonly stem,
    private readonly random,
  ) {}

  private fresh() {
    return `${this.stem}-${++this.made}`;
  }

  private async attempt(act, resolve) {
    this.doubt = resolve;
    const result = await act();
    this.doubt = undefined;
    return result;
  }

  private async exists(name) {
    return (await this.client.list()).some((each) => each.name === name);
  }

  private async add(files, make) {
    const name = this.fresh();
    const member = { handle: this.client.workspace(name), files, snapshots: new Map() };
    await this.attempt(
      () => make(name),
      async () => (await this.exists(name)) && this.members.push(member),
    );
    this.members.push(member);
    return member;
  }

  /** For operations that end the workspace's processes. */
  private async halting(member, act, resolve = () => {}) {
    if (member.counter) member.counter.mayBePaused = true;
    const result = await this.attempt(act, resolve);
    await this.endCounter(member);
    return result;
  }

  /** Gives the job's outcome, or nothing if it never ran. */
  private async outcomeByKey(member, key) {
    const outcome = (await (await member.handle.jobByKey(key))?.wait(30_000))?.outcome;
    expect(outcome, "a job that should have ended").not.toBeNull();
    expect(outcome?.ended_by, "a job's outcome").not.toBe("lost");
    return outcome?.refusal ? undefined : outcome;
  }

  create() {
    return this.add({}, (name) => this.client.create({ name }));
  }

  fork(member) {
    return this.add(member.files, (name) => member.handle.fork(name));
  }

  copy(member) {
    const { exports } = this.client;
    return this.add(member.files, async (name) => exports.import(await exports.export(member.handle.id), { name }));
  }

  async write(member, mayRemove = true) {
    const key = this.fresh();
    // A normal user's workspace cannot change what the host's root owns, but it can add to the top of /usr.
    const path = this.random.pick(paths);
    const doomed = mayRemove && this.random() < 0.25 && (path.startsWith("/root/d/") ? "/root/d" : path);
    const script = doomed
      ? `rm -rf ${doomed}`
      : `mkdir -p $(dirname ${path}); echo ${key} >${path}.new; mv ${path}.new ${path}`;
    const after = doomed
      ? Object.fromEntries(Object.entries(member.files).filter(([each]) => !each.startsWith(doomed)))
      : { ...member.files, [path]: key };
    await this.attempt(
      async () => {
        const { exit_code, stderr, truncated } = await member.handle.run(["sh", "-ec", script], {
          idempotencyKey: key,
        });
        if (exit_code !== 0)
          throw Object.assign(new Error(`${script}: ${stderr}`), { name: "CommandFailed", truncated });
      },
      async () => {
        if ((await this.outcomeByKey(member, key))?.exit_code === 0) member.files = after;
      },
    );
    member.files = after;
  }

  /** Writes by the files API, which is an errand and no job. */
  async put(member) {
    const [path, key] = [this.random.pick(paths), this.fresh()];
    const after = { ...member.files, [path]: key };
    await this.attempt(
      () => member.handle.files.write(path, `${key}\n`),
      async () => {
        if ((await sh(member.handle, listing)) === textOf(after)) member.files = after;
      },
    );
    member.files = after;
  }

  /** Saves the family's one template, or replaces it. */
  async saveTemplate(member) {
    await this.client.templates.save(this.stem, member.handle.id, { replace: true });
    this.templateFiles = member.files;
  }

  removeTemplate() {
    this.templateFiles = undefined;
    return this.client.templates.remove(this.stem);
  }

  /** Checks that the template is as last saved, or gone if its removal was asked for. */
  async verifyTemplate() {
    const isListed = (await this.client.templates.list()).some(({ name }) => name === this.stem);
    expect(isListed, "whether there is a template").toBe(Boolean(this.templateFiles));
    if (!isListed) return;
    const probe = await this.client.create({ template: this.stem });
    expect(await sh(probe, listing), "the template's files").toBe(textOf(this.templateFiles));
    await probe.delete();
  }

  /** Keeps the workspace busy with a job that counts aloud. */
  async startCounter(member, stubborn = false) {
    if (member.counter) return;
    const key = this.fresh();
    const start = async () => {
      const job = await member.handle.start(["sh", "-c", counting(stubborn)], { idempotencyKey: key, timeoutMs: 3e6 });
      const spoke = new AbortController();
      await job.watch(spoke.signal, { onOutput: (fd) => fd === 1 && spoke.abort() });
      member.counter = { id: job.id };
    };
    // The same key gives the job if it was started, and starts it if not.
    await this.attempt(start, start);
  }

  async endCounter(member) {
    if (!member.counter) return;
    const { id, mayBePaused } = member.counter;
    const job = member.handle.job(id);
    this.doubt = () => this.endCounter(member);
    if (!(await job.status()).outcome) await sh(member.handle, "touch /dev/shm/stop");
    const said = [];
    const outcome = await job.follow({ onOutput: (fd, data) => fd === 1 && said.push(data) });
    const lines = String(Buffer.concat(said)).trim().split("\n");
    const reachedEnd = lines.at(-1) === "end";
    if (reachedEnd) lines.pop();
    const hasGaps = this.hasMetFullDisk && outcome.truncated;
    if (!hasGaps) expect(lines, "a job's output").toEqual(lines.map((_, index) => String(index + 1)));
    const wasPaused = mayBePaused && !reachedEnd && outcome.exit_code !== 7;
    expect(outcome).toMatchObject(wasPaused ? { ended_by: "pause" } : { exit_code: 7 });
    await sh(member.handle, "rm -f /dev/shm/stop");
    member.counter = this.doubt = undefined;
  }

  pause(member) {
    return this.halting(member, () => member.handle.pause());
  }

  /** Throws away a write that is in no snapshot. */
  async discard(member) {
    await this.pause(member);
    const before = member.files;
    await this.write(member, false);
    const back = () => (member.files = before);
    await this.attempt(
      async () => {
        const fencingToken = (await member.handle.status()).lease.fencing_token;
        await member.handle.pause({ discard: true, fencingToken });
      },
      async () => (await sh(member.handle, listing)) === textOf(before) && back(),
    );
    back();
  }

  async snapshot(member) {
    const { id } = await member.handle.snapshot();
    member.snapshots.set(id, member.files);
  }

  async rewind(member) {
    if (member.snapshots.size === 0) await this.snapshot(member);
    const [id, files] = this.random.pick([...member.snapshots]);
    const before = member.files;
    await this.halting(
      member,
      async () => {
        const { saved } = await member.handle.rewind(id);
        member.snapshots.set(saved.id, before);
        member.files = files;
      },
      async () => {
        if ((await sh(member.handle, listing)) === textOf(files)) member.files = files;
      },
    );
  }

  prune(member) {
    member.snapshots.clear();
    return this.halting(member, () => member.handle.prune());
  }

  async delete(member) {
    const drop = () => this.members.splice(this.members.indexOf(member), 1);
    if (member.counter) member.counter.mayBePaused = true;
    await this.attempt(
      () => member.handle.delete(),
      async () => (await this.exists(member.handle.name)) || drop(),
    );
    drop();
  }

  /** Does something. Its name goes to `note` first. */
  step(note) {
    const member = this.random.pick(this.members);
    const grow = this.members.length < 4 ? ["fork", "fork", "fork", "create", "copy"] : ["delete", "delete"];
    const usual = ["write", "write", "write", "put", "put", "snapshot", "snapshot", "pause", "rewind"];
    const rare = this.random.pick(["discard", "prune", "endCounter"]);
    const name = member ? this.random.pick([...grow, ...usual, "startCounter", rare]) : "create";
    note(name === "fork" ? `fork, ${member.counter ? "busy" : "idle"}` : name);
    return this[name](member);
  }

  async settle() {
    const { doubt } = this;
    this.doubt = undefined;
    await doubt?.();
  }

  /** Checks every member's files, that its snapshots are listed, and the files of up to `most` of those. */
  async verify(most = 0) {
    await this.settle();
    const listed = (await this.client.list())
      .map(({ name }) => name)
      .filter((name) => name.startsWith(`${this.stem}-`));
    expect(listed.sort()).toEqual(this.members.map(({ handle }) => handle.name).sort());
    for (const member of this.members) {
      const { handle, files, snapshots, counter } = member;
      if (counter?.mayBePaused) await this.endCounter(member);
      else if (counter) expect((await handle.job(counter.id).status()).outcome, "a running job").toBeNull();
      expect(await sh(handle, listing), `the files of ${handle.name}`).toBe(textOf(files));
      const ids = (await handle.snapshots(1000)).map(({ id }) => id);
      expect(ids).toEqual(expect.arrayContaining([...snapshots.keys()]));
      const running = async () => (await handle.jobs()).filter((job) => !job.outcome).map((job) => job.exec_id);
      await eventually(async () => expect(await running()).toEqual(member.counter ? [member.counter.id] : []));
    }
    const all = this.members.flatMap(({ handle, snapshots }) => [...snapshots].map((entry) => [handle, ...entry]));
    for (let left = Math.min(most, all.length); left > 0; left--) {
      const [[handle, id, files]] = all.splice(this.random.below(all.length), 1);
      const probe = await handle.fork("probe", { snapshot: id });
      expect(await sh(probe, listing), `the files of ${id}`).toBe(textOf(files));
      await probe.delete();
    }
  }

  async deleteAll() {
    for (const member of [...this.members]) await this.delete(member);
    if (this.templateFiles) await this.removeTemplate();
  }
}
