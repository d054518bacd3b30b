// A thread that makes sockets inside guests' network namespaces. A socket stays in the namespace where it was made,
// whichever thread then uses it. The main thread cannot do this itself: a normal user has no way back out.
import { closeSync } from "node:fs";
import { parentPort } from "node:worker_threads";
import { bind, errorCode, O_CLOEXEC } from "../linux/libc.js";
import { AF_INET, AF_INET6, socketAddress } from "./bytes.js";
import { divert } from "./diversion.js";

export interface SocketRequest {
  family: 4 | 6;
  type: keyof typeof types;
  /** An IPv4 address to bind. */
  local?: { host: string; port: number };
}

export type Task = SocketRequest | "divert";
export type Outcome = { fd?: number } | { message: string; code: string | undefined };

const setns = bind<[number, number]>("setns", ["int", "int"]);
const socket = bind<[number, number, number]>("socket", ["int", "int", "int"]);
const setsockopt = bind<[number, number, number, Int32Array, 4]>("setsockopt", ["int", "int", "int", "void *", "uint"]);
const bindSocket = bind<[number, Buffer, number]>("bind", ["int", "void *", "uint"]);
const CLONE_NEWNET = 0x40000000;
const families = { 4: AF_INET, 6: AF_INET6 };
const types = { tcp: 1, udp: 2, raw: 3 };
/** A raw socket of this protocol only sends. */
const IPPROTO_RAW = 255;
const SOL_IP = 0;
const IP_TRANSPARENT = 19;
const SOL_SOCKET = 1;
const SO_REUSEADDR = 2;

function makeSocket({ family, type, local }: SocketRequest): number {
  const fd = socket(families[family], types[type] | O_CLOEXEC, type === "raw" ? IPPROTO_RAW : 0);
  if (!local) return fd;
  try {
    const address = socketAddress(local);
    setsockopt(fd, SOL_IP, IP_TRANSPARENT, Int32Array.of(1), 4);
    // On UDP, this would let the guest bind the same port.
    if (type === "tcp") setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, Int32Array.of(1), 4);
    bindSocket(fd, address, address.length);
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

parentPort?.on("message", ({ namespace, task }: { namespace: number; task: Task }) => {
  let outcome: Outcome = {};
  try {
    setns(namespace, CLONE_NEWNET);
    if (task === "divert") divert();
    else outcome = { fd: makeSocket(task) };
  } catch (error) {
    outcome = { message: (error as Error).message, code: errorCode(error) };
  }
  parentPort?.postMessage(outcome);
});
