// A thread that makes sockets inside guests' network namespaces. A socket stays in the namespace where it was made,
// whichever thread then uses it. The main thread cannot do this itself: a normal user has no way back out.
import { closeSync } from "node:fs";
import { parentPort } from "node:worker_threads";
import { bind, errorCode, O_CLOEXEC } from "../linux/libc.js";

export interface SocketRequest {
  namespace: number;
  family: 4 | 6;
  /** An IPv4 address to bind. */
  local?: { host: string; port: number };
}

export type SocketAnswer = { fd: number } | { message: string; code: string | undefined };

const setns = bind<[number, number]>("setns", ["int", "int"]);
const socket = bind<[number, number, number]>("socket", ["int", "int", "int"]);
const setsockopt = bind<[number, number, number, Int32Array, 4]>("setsockopt", ["int", "int", "int", "void *", "uint"]);
const bindSocket = bind<[number, Buffer, number]>("bind", ["int", "void *", "uint"]);
const CLONE_NEWNET = 0x40000000;
const families = { 4: 2, 6: 10 };
const SOCK_STREAM = 1;
const SOL_SOCKET = 1;
const SO_REUSEADDR = 2;

function makeSocket({ namespace, family, local }: SocketRequest): number {
  setns(namespace, CLONE_NEWNET);
  const fd = socket(families[family], SOCK_STREAM | O_CLOEXEC, 0);
  if (!local) return fd;
  try {
    const address = Buffer.alloc(16);
    address.set(new Uint8Array(Uint16Array.of(families[4]).buffer));
    address.writeUInt16BE(local.port, 2);
    address.set(local.host.split(".").map(Number), 4);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, Int32Array.of(1), 4);
    bindSocket(fd, address, address.length);
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

parentPort?.on("message", (request: SocketRequest) => {
  let answer: SocketAnswer;
  try {
    answer = { fd: makeSocket(request) };
  } catch (error) {
    answer = { message: (error as Error).message, code: errorCode(error) };
  }
  parentPort?.postMessage(answer);
});
