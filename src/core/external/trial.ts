import type { ServerTest } from "../../contract/external.js";
import type { Config } from "./config.js";
import { Connection } from "./connection.js";
import type { Trouble } from "./explain.js";

/** A handshake and a tool list on a connection of their own, of which nothing is left when this resolves. */
export async function tryServer(
  config: Config,
  { env, timeoutMs, signals }: { env: NodeJS.ProcessEnv; timeoutMs: number; signals: AbortSignal[] },
): Promise<ServerTest> {
  const began = performance.now();
  const latency = () => Math.round(performance.now() - began);
  const connection = new Connection(config, env);
  const end = () => connection.end();
  for (const signal of signals) signal.addEventListener("abort", end, { signal: connection.ended });
  if (signals.some((signal) => signal.aborted)) end();
  try {
    const tools = (await connection.open(timeoutMs)).map(({ name }) => name);
    return { ok: true, tool_count: tools.length, tools, latency_ms: latency() };
  } catch (error) {
    const { message, printed, full } = error as Trouble;
    // Clients match the timeout's text exactly.
    const said = printed && message.startsWith("timed out") ? { error: message, detail: printed } : { error: full };
    return { ok: false, ...said, latency_ms: latency() };
  } finally {
    end();
    await connection.gone;
  }
}
