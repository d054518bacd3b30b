// sock_diag(7), as linux/inet_diag.h lays it out. A look-up of one socket takes microseconds, and /proc/net/tcp 10 ms.
import { closeSync } from "node:fs";
import type { Socket } from "node:net";
import { AF_INET, AF_INET6, addressBytes, bigEndian16, native32 } from "./bytes.js";
import { ask, message, openNetlink } from "./netlink.js";

const NETLINK_SOCK_DIAG = 4;
const SOCK_DIAG_BY_FAMILY = 20;
const IPPROTO_TCP = 6;
const TCP_LISTEN = 10;
const all = 0xffff_ffff;
/** In the answer: a byte, and then 32-bit words. */
const [stateAt, uidAt, inodeAt] = [17, 20, 21];

function loopback(address = "") {
  if (address === "::1") return { family: AF_INET6, bytes: Buffer.alloc(16).fill(1, 15) };
  const [, ipv4] = /^(?:::ffff:)?(127\.[\d.]+)$/.exec(address) ?? [];
  return ipv4 ? { family: AF_INET, bytes: Buffer.concat([addressBytes(ipv4)], 16) } : undefined;
}

/**
 * The user at the other end of a loopback connection. Undefined for any other connection, for one that its user has
 * closed, and where the kernel has no tcp_diag. In a user namespace, all users that it does not map are one.
 */
export function peerUidOf({ localAddress, localPort = 0, remoteAddress, remotePort = 0 }: Socket): number | undefined {
  const [ours, theirs] = [loopback(localAddress), loopback(remoteAddress)];
  if (!ours || !theirs) return undefined;
  const request = message(
    SOCK_DIAG_BY_FAMILY,
    0,
    Buffer.of(theirs.family, IPPROTO_TCP, 0, 0),
    native32(all),
    ...[bigEndian16(remotePort), bigEndian16(localPort), theirs.bytes, ours.bytes],
    // Any interface, and no cookie.
    native32(0, all, all),
  );
  let fd: number | undefined;
  try {
    fd = openNetlink(NETLINK_SOCK_DIAG);
    const answer = ask(fd, request, inodeAt + 1);
    // With no such connection the kernel gives a listener on that port, and a closed socket seems to be root's.
    const isOpen = new Uint8Array(answer.buffer)[stateAt] !== TCP_LISTEN && answer[inodeAt] !== 0;
    return isOpen ? (answer[uidAt] as number) >>> 0 : undefined;
  } catch {
    return undefined;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}
