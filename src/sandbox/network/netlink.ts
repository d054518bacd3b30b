// Netlink as linux/netlink.h lays it out. Its headers are in the CPU's byte order.
import { getSystemErrorName } from "node:util";
import { bind, errorCode, O_CLOEXEC } from "../linux/libc.js";
import { native16, native32 } from "./bytes.js";

const socket = bind<[number, number, number]>("socket", ["int", "int", "int"]);
const send = bind<[number, Buffer, number, number]>("send", ["int", "void *", "size_t", "int"], "long");
const recv = bind<[number, Int32Array, number, number]>("recv", ["int", "void *", "size_t", "int"], "long");
const AF_NETLINK = 16;
const SOCK_RAW = 3;
const MSG_DONTWAIT = 0x40;
const NLMSG_ERROR = 2;
const NLM_F_REQUEST = 1;
const NLA_F_NESTED = 0x8000;
export const NLM_F_REPLACE = 0x100;
export const NLM_F_CREATE = 0x400;
export const NLM_F_APPEND = 0x800;

/** A list is nested attributes. */
export function attribute(type: number, value: Buffer | Buffer[]): Buffer {
  const [flag, data] = Array.isArray(value) ? [NLA_F_NESTED, Buffer.concat(value)] : [0, value];
  return Buffer.concat([native16(4 + data.length, type | flag), data, Buffer.alloc(-data.length & 3)]);
}

export function message(type: number, flags: number, ...parts: Buffer[]): Buffer {
  const body = Buffer.concat(parts);
  return Buffer.concat([native32(16 + body.length), native16(type, flags | NLM_F_REQUEST), native32(0, 0), body]);
}

/** A socket to the kernel, for the network namespace that this thread is in. */
export const openNetlink = (protocol: number) => socket(AF_NETLINK, SOCK_RAW | O_CLOEXEC, protocol);

/** The start of the kernel's answer, in 32-bit words. It acts and answers before `send` returns. */
export function ask(fd: number, messages: Buffer, words: number): Int32Array {
  send(fd, messages, messages.length, 0);
  const answer = new Int32Array(words);
  recv(fd, answer, answer.byteLength, MSG_DONTWAIT);
  if (new Uint16Array(answer.buffer)[2] !== NLMSG_ERROR) return answer;
  const code = getSystemErrorName(answer[4] as number);
  throw Object.assign(new Error(`netlink: ${code}`), { code });
}

/** For a change. Unasked, the kernel answers only what failed. */
export function tell(fd: number, messages: Buffer): void {
  try {
    ask(fd, messages, 5);
  } catch (error) {
    if (errorCode(error) !== "EAGAIN") throw error;
  }
}
