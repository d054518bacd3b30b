/**
 * How a client talks to its tunnel, on the tunnel's own port:
 *
 *     client: COPPICE-TUNNEL <signature> <request>
 *     tunnel: <signature>
 *     tunnel: <answer>
 *
 * Any program can take a free port, so no token goes to one before its holder has signed a fresh request. Signatures
 * cover the port, or a stranger could pass the request on to the real tunnel, on another port.
 */
import { createHmac, randomUUID, timingSafeEqual } from "node:crypto";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import type { TunnelPlan } from "./saved.js";

export const greeting = "COPPICE-TUNNEL ";
const sparePorts = 4;
const proofMs = 5000;

/** Each does more than the one before: reach the server, start it if none runs, and get a pairing code from it. */
export type Errand = "find" | "start" | "pair";

export interface TunnelRequest {
  verb: Errand | "prove" | "close";
  /** Whether ssh may ask for a password and the like. */
  prompts?: boolean | undefined;
  agent?: string | undefined;
}

export interface TunnelAnswer extends Partial<Pick<TunnelPlan, "address" | "remoteHome" | "remoteProgram">> {
  error?: string | undefined;
  code?: string | undefined;
}

/** Where the tunnel may be, best first. */
export function portsOf({ port }: TunnelPlan): number[] {
  return Array.from({ length: 1 + sparePorts }, (_, step) => port + step).filter((one) => one <= 65_535);
}

function sign({ secret }: TunnelPlan, side: "client" | "tunnel", port: number, request: string): string {
  return createHmac("sha256", secret).update(`${side} ${port} ${request}`).digest("hex");
}

function same(given: string, expected: string): boolean {
  return /^[0-9a-f]{64}$/.test(given) && timingSafeEqual(Buffer.from(given), Buffer.from(expected));
}

/** The tunnel's side. Undefined unless the line comes from one of its own clients. */
export function admit(plan: TunnelPlan, port: number, line: string) {
  const [, signature = "", text = ""] = /^\S+ (\S+) ([^\n]*)\n$/.exec(line) ?? [];
  if (!same(signature, sign(plan, "client", port, text))) return undefined;
  return { request: JSON.parse(text) as TunnelRequest, proof: sign(plan, "tunnel", port, text) };
}

/** The client's side. Undefined when the port is free or another program's, or the tunnel ends before it answers. */
export async function ask(plan: TunnelPlan, port: number, request: TunnelRequest, signal?: AbortSignal) {
  const text = JSON.stringify({ ...request, nonce: randomUUID() });
  const socket = connect({ host: "127.0.0.1", port, signal });
  const lines = createInterface(socket);
  socket.on("close", () => lines.close());
  const giveUp = setTimeout(() => socket.destroy(), proofMs);
  socket.on("data", () => socket.bytesRead > 65_536 && socket.destroy());
  socket.write(`${greeting}${sign(plan, "client", port, text)} ${text}\n`);
  try {
    let proved = false;
    for await (const line of lines) {
      if (proved) return JSON.parse(line) as TunnelAnswer;
      proved = same(line, sign(plan, "tunnel", port, text));
      if (!proved) break;
      clearTimeout(giveUp);
    }
  } catch {
  } finally {
    clearTimeout(giveUp);
    lines.on("error", () => {});
    socket.on("error", () => {}).destroy();
  }
  return undefined;
}
