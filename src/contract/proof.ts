/**
 * How a server proves itself over plain HTTP, where any user of the machine can take a port that is free. It does so once
 * for each connection, before the client sends a token or anything else on it:
 *
 *     client: GET /proof, with `Upgrade: coppice-proof` and the challenge `<token's id> <nonce> <route>`
 *     server: 101, with a signature if it sees the same route
 *
 * The key comes from the token's hash, which only the token's holder and its own server know. The route names both ends
 * of the connection, so a signature shows that nobody is in between, and HTTP goes on in the clear. Any other route is a
 * tunnel or an impostor who passes bytes on. Those look alike, so there HTTP goes on inside TLS, under the same key.
 */
import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import type { Socket } from "node:net";

export const proof = { path: "/proof", protocol: "coppice-proof", header: "x-coppice-proof" } as const;

/** OpenSSL uses a pre-shared key with SHA-256 only. An empty `ca` spares it the loading of every root certificate. */
export const proofTls = { minVersion: "TLSv1.3" as const, ciphers: "TLS_AES_128_GCM_SHA256", ca: [] };

/** The start of a token's hash names it. The other 192 bits stay secret. */
export const tokenIdLength = 16;

export const signatureOf = (tokenHash: string, challenge: string) =>
  createHmac("sha256", tokenHash).update(`signature ${challenge}`).digest("hex");

export const tlsKeyOf = (tokenHash: string, challenge: string) =>
  createHmac("sha256", tokenHash).update(`tls ${challenge}`).digest();

let bootId: string | undefined;

/** Two machines can have connections between the same loopback ports, so a route names the running kernel too. */
export function routeOf(socket: Socket, side: "client" | "server"): string {
  bootId ??= readBootId();
  const ends = [`${socket.localAddress}:${socket.localPort}`, `${socket.remoteAddress}:${socket.remotePort}`];
  return [bootId, ...(side === "client" ? ends : ends.reverse())].join().replaceAll("::ffff:", "");
}

function readBootId(): string {
  try {
    return readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim();
  } catch {
    // Off Linux, the server is never under this kernel.
    return crypto.randomUUID();
  }
}
