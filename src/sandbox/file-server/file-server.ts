import { Refusal, refusal } from "../../contract/errors.js";
import { describeExceeded, noRoomRemedy } from "../../contract/plan-terms.js";
import type { Cgroups } from "../cgroups/cgroups.js";
import type { Container } from "../linux/container.js";
import type { FileCall, FileInput } from "../machine.js";
import { watchGauges } from "../supervisor/gauges.js";
import { HelperProcess } from "./helper-process.js";
import type { Launcher } from "./launcher.js";
import type { Credentials } from "./protocol.js";
import { Slots } from "./slots.js";

/** How long a helper with no call waits for another. */
const warmMs = 10_000;
const callsAtOnce = 4;

interface Parts {
  guest: string;
  container: Container;
  launcher: Launcher;
  cgroups: Cgroups;
  /** @throws saying why nothing can run as that user. */
  credentialsOf(user: string | undefined): Credentials;
}

const stopping = () => refusal("workspace_stopping", { detail: "The workspace was stopped meanwhile." });

/** One guest's helpers. Each call has one to itself, so a call that is cut or stalls harms no other. */
export class FileServer {
  /** `idle` is the timer that ends a helper with no call. */
  private readonly helpers = new Map<HelperProcess, { user: string; idle?: NodeJS.Timeout | undefined }>();
  // Apart, since one call's input may be waiting for another's result.
  private readonly slots = { withInput: new Slots(callsAtOnce), without: new Slots(callsAtOnce) };
  private calls = 0;
  private held: Promise<unknown> | undefined;
  private isStopped = false;

  constructor(private readonly parts: Parts) {}

  get isBusy(): boolean {
    return this.calls > 0;
  }

  async call({ name, args, user }: FileCall, input: FileInput | undefined, signal: AbortSignal) {
    this.calls++;
    try {
      return await this.slots[input ? "withInput" : "without"].run(signal, async () => {
        const helper = await this.take(user).catch((error) => Promise.reject(this.whyNot(error)));
        try {
          while (this.held) await this.held;
          signal.throwIfAborted();
          return await helper.call(name, args, input, signal);
        } finally {
          this.keepWarm(helper);
        }
      });
    } catch (error) {
      const { code, path } = Object(error) as NodeJS.ErrnoException;
      if (code !== "ENOSPC" && code !== "EDQUOT") throw error;
      throw refusal("workspace_disk_full", { detail: `There is no space left${path ? ` for ${path}` : ""}.` });
    } finally {
      this.calls--;
    }
  }

  /** Runs `work` while every helper is between two turns of its event loop, and no call starts. */
  async whileHeld(work: () => Promise<void>): Promise<void> {
    const helpers = [...this.helpers.keys()];
    const working = allDone(helpers.map((helper) => helper.hold()))
      .then(work)
      .finally(() => {
        this.held = undefined;
        for (const helper of helpers) helper.release();
      });
    this.held = working.catch(() => {});
    await working;
  }

  /** For a guest that has just got its first limit. */
  async joinCgroups(): Promise<void> {
    for (const helper of this.helpers.keys()) await this.limit(helper);
  }

  /** Lets each helper finish its turn. Once it resolves, none holds the guest's mounts. */
  async stop(): Promise<void> {
    this.isStopped = true;
    await allDone([...this.helpers.keys()].map((helper) => helper.stop(stopping())));
  }

  private async take(wanted: string | undefined): Promise<HelperProcess> {
    const { guest, container, launcher, cgroups, credentialsOf } = this.parts;
    if (this.isStopped || !container.isRunning()) throw stopping();
    const credentials = credentialsOf(wanted);
    const user = JSON.stringify(credentials);
    for (const [helper, state] of this.helpers) {
      if (!state.idle || state.user !== user || !helper.isUsable) continue;
      clearTimeout(state.idle);
      state.idle = undefined;
      return helper;
    }
    const helper = new HelperProcess(
      launcher.start(guest, container, credentials),
      launcher.patienceMs,
      watchMemory(cgroups, guest),
    );
    this.helpers.set(helper, { user });
    void helper.ended.then(() => {
      clearTimeout(this.helpers.get(helper)?.idle);
      this.helpers.delete(helper);
    });
    try {
      await helper.confined();
      // Only now, so that it starts in a guest that has used up its processes.
      await this.limit(helper);
    } catch (error) {
      helper.end(error as Error);
      throw error;
    }
    return helper;
  }

  private whyNot(error: Error): Refusal {
    if (this.isStopped || !this.parts.container.isRunning()) return stopping();
    if (error instanceof Refusal) return error;
    return refusal("workspace_unavailable", { detail: `The file server cannot start: ${error.message}.` });
  }

  private async limit({ pid, isUsable }: HelperProcess): Promise<void> {
    if (pid && isUsable) await this.parts.cgroups.charge(this.parts.guest, pid);
  }

  private keepWarm(helper: HelperProcess): void {
    const state = this.helpers.get(helper);
    if (state) state.idle = setTimeout(() => helper.end(stopping()), warmMs);
  }
}

/** Like `Promise.all`, but it waits for the others after one has failed. */
async function allDone(all: Promise<void>[]): Promise<void> {
  await Promise.allSettled(all);
  await Promise.all(all);
}

function watchMemory(cgroups: Cgroups, guest: string): () => Refusal | undefined {
  const struck = watchGauges(cgroups.gauges(guest).filter(({ resource }) => resource === "memory_bytes"));
  return () => {
    const exceeded = struck();
    if (!exceeded) return undefined;
    const detail = `The workspace has no room for this: ${describeExceeded(exceeded).join("; ")}.`;
    return refusal("entitlement_limit", { detail, remedy: noRoomRemedy, ...exceeded });
  };
}
