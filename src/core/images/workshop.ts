import { setTimeout as sleep } from "node:timers/promises";
import { type Refusal, refusal } from "../../contract/errors.js";
import { imageLimits } from "../../contract/image-refusals.js";
import { noRoom } from "../failures.js";
import type { Throwaway } from "../jobs/errands.js";

/** Registries refuse larger manifests too. */
const mostOutput = 4 * 2 ** 20;
const pollMs = 250;

export interface Step {
  script: string;
  env?: Record<string, string>;
  input?: AsyncIterable<Buffer> | Buffer[];
  /** Hears, now and then, how many bytes the guest has written in all. */
  onBytes?: (bytes: number) => void;
}

interface Parts {
  place: Throwaway;
  signal: AbortSignal;
  measure(): Promise<number>;
  /** Why there is no room for that many bytes, if that is so. */
  whyFull(bytes: number): Promise<Refusal | undefined>;
  /** Makes a refusal of what a tool said as it failed. */
  explain(said: string): Refusal;
}

/**
 * A throwaway guest in which skopeo and umoci work. So whatever an image or a registry makes them do, they reach no
 * file of the host's, and no address but through the proxy.
 */
export class Workshop {
  constructor(private readonly parts: Parts) {}

  /** Resolves to what the script printed. */
  async run({ script, env, input = [], onBytes }: Step): Promise<Buffer> {
    const { place, signal, explain } = this.parts;
    signal.throwIfAborted();
    const errand = await place.run({ argv: ["sh", "-ec", script], env, cwd: "/", timeoutMs: imageLimits.stepMs });
    let failure: unknown;
    const fail = (error: unknown) => {
      failure ??= error;
      errand.cancel();
    };
    const over = new AbortController();
    signal.addEventListener("abort", () => fail(signal.reason), over);
    const watching = onBytes && this.watch(onBytes, over.signal).catch(fail);
    void (async () => {
      for await (const chunk of input) if (await new Promise((done) => errand.stdin.write(chunk, done))) return;
      errand.stdin.end();
    })().catch(fail);

    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of errand.stdout) {
      size += chunk.length;
      if (size <= mostOutput) chunks.push(chunk);
      else fail(refusal("image_damaged", { detail: "The image's manifest or configuration is over 4 MiB." }));
    }
    const outcome = await errand.ended;
    over.abort();
    await watching;
    if (failure) throw failure;
    if (outcome.ended_by === "pause") throw refusal("node_draining");
    if (outcome.timed_out) throw refusal("registry_unreachable", { detail: "A step took over an hour." });
    if (outcome.exit_code !== 0) throw noRoom(outcome) ?? explain(outcome.stderr);
    return Buffer.concat(chunks);
  }

  /** A few compressed bytes can unpack to any size. The last look comes after the step's end. */
  private async watch(onBytes: (bytes: number) => void, over: AbortSignal): Promise<void> {
    for (let waitMs = pollMs, isLast = false; !isLast; ) {
      isLast = await sleep(waitMs, false, { signal: over }).catch(() => true);
      const began = performance.now();
      const bytes = await this.parts.measure();
      waitMs = Math.max(pollMs, 4 * (performance.now() - began));
      const full = await this.parts.whyFull(bytes);
      if (full) throw full;
      onBytes(bytes);
    }
  }
}
