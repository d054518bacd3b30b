import { Container } from "../linux/container.js";
import { poll } from "../linux/poll.js";
import type { Launch } from "./protocol.js";

const killPatienceMs = 10_000;

/** Ends each process that carries a job's tag. With `graceMs`, they get SIGTERM first. */
export async function killTree({ init, tag }: Pick<Launch, "init" | "tag">, graceMs = 0): Promise<void> {
  const container = Container.open(init);
  if (!container) return;
  const tree = () => container.members().filter(({ pid }) => container.tagOf(pid) === tag);
  const isGoneAfter = (signal: "SIGTERM" | "SIGKILL") => {
    // Oldest first, or a shell could see its child die, and go on to its next command or exit as if by itself.
    const found = tree().sort((a, b) => Number(a.startTicks) - Number(b.startTicks) || a.pid - b.pid);
    for (const { pid } of found) container.signal(pid, signal);
    return found.length === 0;
  };
  try {
    if (graceMs > 0 && !isGoneAfter("SIGTERM")) await poll(() => tree().length === 0, graceMs);
    await poll(() => isGoneAfter("SIGKILL"), killPatienceMs);
  } finally {
    container.close();
  }
}
