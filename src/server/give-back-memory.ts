import { Session } from "node:inspector/promises";

const everyMs = 5000;
const restingUtilization = 0.02;
const worthwhileBytes = 8 * 2 ** 20;

/**
 * V8 keeps what a burst of work has made its heap grow by, for as long as timers keep allocating. Only the inspector
 * can ask for the kind of collection that gives it back. That opens no port, and stalls a server that has nothing to do.
 */
export function giveBackMemoryAtRest(): void {
  let last = performance.eventLoopUtilization();
  let settled = process.memoryUsage.rss();
  const look = async () => {
    const { utilization } = performance.eventLoopUtilization(last);
    last = performance.eventLoopUtilization();
    settled = Math.min(settled, process.memoryUsage.rss());
    if (utilization > restingUtilization || process.memoryUsage.rss() < settled + worthwhileBytes) return;
    const session = new Session();
    session.connect();
    await session.post("HeapProfiler.collectGarbage");
    session.disconnect();
    settled = process.memoryUsage.rss();
  };
  setInterval(look, everyMs).unref();
}
