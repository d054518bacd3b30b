import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { uptime } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isAlive, madeAt, ownName } from "./owners.js";

/** After a restart of the machine, another process may have the holder's id. */
const isHeld = (name: string) => madeAt(name) > Date.now() - (uptime() + 5) * 1000 && isAlive(name);

/**
 * Waits until no other process or call has this lock, and gives the function that lets it go. Each who wants it puts
 * down a file, and has it if no living process has another there. So one that was killed holds nobody up, and no two can
 * both take a dead one's place.
 */
export async function lock(dir: string, signal?: AbortSignal): Promise<() => void> {
  for (;;) {
    signal?.throwIfAborted();
    const own = ownName();
    const release = (name = own) => rmSync(join(dir, name), { force: true });
    mkdirSync(dir, { recursive: true, mode: 0o700 });
    writeFileSync(join(dir, own), "");
    const others = readdirSync(dir).filter((name) => name !== own);
    const living = others.filter((name) => isHeld(name) || void release(name));
    if (living.length === 0) return () => release();
    release();
    await sleep(10 + Math.random() * 40);
  }
}
