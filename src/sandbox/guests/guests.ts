import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { type RefusalBody, refusal } from "../../contract/errors.js";
import type { Cgroups } from "../cgroups/cgroups.js";
import { crashPoint } from "../crash-points.js";
import type { Overlays } from "../disks/overlay.js";
import { FileServer } from "../file-server/file-server.js";
import type { Launcher } from "../file-server/launcher.js";
import { type Grounds, onHost } from "../image/grounds.js";
import type { Identity, Layout } from "../layout.js";
import { Container } from "../linux/container.js";
import { detach } from "../linux/mounts.js";
import { poll } from "../linux/poll.js";
import { type ProcessId, recordedProcess } from "../linux/process-id.js";
import type { Base, FileCall, FileInput, Guests, Resources, Terminal } from "../machine.js";
import type { GuestNetwork } from "../network/guest-network.js";
import { credentialsOf } from "../processes/setting.js";
import type { SupervisorClient } from "../processes/supervisor-client.js";
import type { Programs } from "../programs.js";
import { thaw, whileStopped } from "./freeze.js";
import { containerSpec, initPath, runtimeCommand } from "./oci.js";

/** How long processes get between SIGTERM and SIGKILL. */
const graceMs = 1000;
const initTimeoutMs = 10_000;
/** Ending a guest unmounts its disk, which waits for all of the file system's writes. */
const stopTimeoutMs = 120_000;

interface Parts {
  layout: Layout;
  identity: Identity;
  programs: Programs;
  grounds: Grounds;
  overlays: Overlays;
  supervisor: SupervisorClient;
  network: GuestNetwork;
  cgroups: Cgroups;
  launcher: Launcher;
}

export interface Guest {
  init: ProcessId;
  container: Container;
  /** As it was at the boot, which a later server's own idea of the toolchains must not change. */
  env: Record<string, string>;
  base: Base;
  terminals: Set<Terminal>;
  files: FileServer;
  /** Only a job or a call of its file server can end it, so whoever starts one clears this. */
  idleSince?: number | undefined;
}

export class LocalGuests implements Guests {
  private readonly running = new Map<string, Guest>();

  constructor(private readonly parts: Parts) {}

  /** Takes over the guests of an earlier server, and ends those that can no longer be managed. */
  async adopt(): Promise<void> {
    const drafts = readdirSync(this.parts.layout.drafts);
    await this.parts.launcher.outwait(drafts);
    for (const id of drafts) {
      const init = recordedProcess(this.initFile(id));
      const container = init && Container.open(init);
      if (!container) continue;
      // Its keeper has died, and the runtime's state with it; or its processes have had their SIGTERM.
      if (!existsSync(this.bundle(id)) || existsSync(this.bundle(id, "stopping"))) {
        await container.kill(stopTimeoutMs).finally(() => container.close());
        continue;
      }
      if (existsSync(this.bundle(id, "frozen"))) thaw(container);
      rmSync(this.bundle(id, "frozen"), { force: true });
      await this.attach(id, init, container);
    }
    for (const id of readdirSync(this.parts.layout.bundles)) {
      await this.unmount(id);
      if (!this.running.has(id)) await this.forget(id);
    }
  }

  get idCount(): number {
    return this.parts.identity.idCount;
  }

  imageFingerprint(): string {
    return this.parts.grounds.hostFingerprint();
  }

  async boot(id: string, layers: string[], resources?: Resources, base = onHost): Promise<void> {
    const { layout, identity, programs, grounds, overlays, supervisor, cgroups } = this.parts;
    const { dirs, mounts, env } = await grounds.of(base);
    try {
      mkdirSync(this.bundle(id, "rootfs"), { recursive: true });
      const spec = containerSpec(identity, programs, mounts);
      writeFileSync(this.bundle(id, "config.json"), JSON.stringify(spec));
      writeFileSync(this.bundle(id, "env.json"), JSON.stringify(env));
      if (base !== onHost) writeFileSync(this.bundle(id, "base.json"), JSON.stringify(base));
      await overlays.mount(id, layers, dirs, this.bundle(id, "rootfs"));
      if (resources) await cgroups.limit(id, resources);
      crashPoint("guest-mounted");
      const init = await supervisor.call("boot", {
        guest: id,
        runtime: cgroups.within(id, runtimeCommand(programs, layout)),
        bundle: this.bundle(id),
        initFile: this.initFile(id),
      });
      crashPoint("guest-started");
      const container = Container.open(init);
      if (!container) throw new Error("the guest's init ended at once");
      // From here the disk is mounted in the guest alone. So it goes when the guest does, and a boot does not have
      // to copy every other guest's mounts.
      await Promise.all([this.attach(id, init, container), this.unmount(id)]);
      // The runtime can return while the init is still a copy of it, whose namespaces no command may join.
      await poll(() => !container.isRunning() || container.initName() === basename(initPath), initTimeoutMs);
    } catch (error) {
      await this.unmount(id);
      await this.stop(id);
      throw error;
    }
  }

  async limit(id: string, resources: Resources): Promise<void> {
    const { cgroups, supervisor } = this.parts;
    const guest = this.running.get(id);
    if (!guest || !(await cgroups.limit(id, resources))) return;
    // A job that is half started would be missed.
    await supervisor.call("settle", {});
    await cgroups.gather(id, guest.init.pid);
    await guest.files.joinCgroups();
  }

  async stop(id: string, reason?: RefusalBody): Promise<void> {
    const container = this.running.get(id)?.container;
    if (container) {
      // First, since the guest's mounts come apart when it ends.
      await this.running.get(id)?.files.stop();
      if (existsSync(this.bundle(id))) writeFileSync(this.bundle(id, "stopping"), "");
      await this.parts.supervisor.call("stopping", { guest: id, reason });
      // An interactive shell ignores SIGTERM.
      for (const terminal of this.running.get(id)?.terminals ?? []) terminal.destroy();
      for (const { pid } of container.members()) container.signal(pid, "SIGTERM");
      crashPoint("guest-warned");
      await poll(() => container.members().length === 0, graceMs);
      if (!(await container.kill(stopTimeoutMs))) throw new Error("the guest's processes do not end");
      this.running.delete(id);
      this.parts.network.disconnect(id);
      container.close();
    }
    await this.forget(id);
  }

  isRunning(id: string): boolean {
    return this.running.get(id)?.container.isRunning() ?? false;
  }

  isIdle(id: string): boolean {
    const guest = this.running.get(id);
    return !this.parts.supervisor.hasJobs(id) && !guest?.files.isBusy && guest?.container.members().length === 0;
  }

  idleSince(id: string): number | undefined {
    const guest = this.running.get(id);
    if (guest && guest.idleSince === undefined && this.isIdle(id)) guest.idleSince = performance.now();
    return guest?.idleSince;
  }

  hasDirectory(id: string, path: string): boolean {
    return this.running.get(id)?.container.hasDirectory(path) ?? false;
  }

  list(): string[] {
    return [...this.running.keys()];
  }

  find(id: string): Guest | undefined {
    return this.running.get(id);
  }

  async callFiles(call: FileCall, input: FileInput | undefined, signal: AbortSignal): Promise<unknown> {
    const guest = this.running.get(call.guest);
    if (!guest) throw refusal("workspace_stopping", { detail: "The workspace is not running." });
    guest.idleSince = undefined;
    return guest.files.call(call, input, signal);
  }

  /** Guests outlive this process, and their file servers do not. */
  async stopFileServers(): Promise<void> {
    await Promise.allSettled([...this.running.values()].map(({ files }) => files.stop()));
  }

  async whileFrozen(id: string, work: () => Promise<void>): Promise<void> {
    const guest = this.running.get(id);
    if (!guest) return work();
    // The file server first: its turn may be waiting for one of the guest's processes.
    await guest.files.whileHeld(async () => {
      // A job that is half started would escape the freeze.
      await this.parts.supervisor.call("settle", {});
      writeFileSync(this.bundle(id, "frozen"), "");
      await whileStopped(guest.container, work).finally(() => rmSync(this.bundle(id, "frozen")));
    });
  }

  private async attach(id: string, init: ProcessId, container: Container): Promise<void> {
    const read = (file: string) => JSON.parse(readFileSync(this.bundle(id, file), "utf8"));
    const base = existsSync(this.bundle(id, "base.json")) ? read("base.json") : onHost;
    const { launcher, cgroups, identity } = this.parts;
    const files = new FileServer({
      guest: id,
      container,
      launcher,
      cgroups,
      credentialsOf: (user) => credentialsOf({ container, base }, user, identity.idCount),
    });
    this.running.set(id, { init, container, base, files, terminals: new Set(), env: read("env.json") });
    await this.parts.network.connect(id, container, this.bundle(id, "names"));
  }

  private async unmount(id: string): Promise<void> {
    if (existsSync(this.bundle(id, "rootfs/usr"))) await detach(this.bundle(id, "rootfs"));
  }

  /** What the runtime's `delete` would do, with no process to start: it makes no cgroups, so its state is just files. */
  private async forget(id: string): Promise<void> {
    await this.parts.cgroups.remove(id);
    // Not recursive: were the disk still mounted here, that would delete the guest's files.
    if (existsSync(this.bundle(id, "rootfs"))) rmdirSync(this.bundle(id, "rootfs"));
    for (const dir of [this.bundle(id), join(this.parts.layout.runtimeState, id)]) {
      rmSync(dir, { recursive: true, force: true });
    }
  }

  private bundle(id: string, file = ""): string {
    return join(this.parts.layout.bundles, id, file);
  }

  /** On disk, not with the runtime's state, so that no draft is sealed under a guest that outlived its keeper. */
  private initFile(id: string): string {
    return join(this.parts.layout.drafts, id, "init.json");
  }
}
