// Brings a guest's look-ups, and its TCP to the outside, to the server's sockets at `proxyAddress`. TPROXY does that
// with no connection tracking, whose table the host shares and a busy guest could fill.
import { closeSync } from "node:fs";
import { nameServer, proxyAddress } from "../image/environment.js";
import { errorCode } from "../linux/libc.js";
import { AF_INET, AF_INET6, addressBytes, bigEndian16, native32 } from "./bytes.js";
import { attribute, message, NLM_F_CREATE, NLM_F_REPLACE, openNetlink, tell } from "./netlink.js";
import { accept, drop, fields, is, resetTcp, tableBatch, tproxy } from "./nftables.js";

const [NETLINK_ROUTE, NETLINK_NETFILTER] = [0, 12];
const [RTM_NEWADDR, RTM_NEWROUTE] = [20, 24];
const [RT_SCOPE_LINK, RT_SCOPE_HOST, RT_TABLE_MAIN, RTPROT_BOOT, RTN_UNICAST] = [253, 254, 254, 3, 1];
const [IFA_LOCAL, RTA_OIF, RTA_PREFSRC] = [2, 4, 7];
const lo = native32(1);

const tcp = is(fields.protocol, Buffer.of(6));
const udp = is(fields.protocol, Buffer.of(17));
const toLoopback = is(fields.destination, Buffer.of(127));
const to = ({ host, port }: { host: string; port: number }) => [
  is(fields.destination, addressBytes(host)),
  is(fields.destinationPort, bigEndian16(port)),
];

const rules = tableBatch("coppice", {
  output: [
    [udp, ...to(proxyAddress), drop],
    [toLoopback, accept],
    [tcp, accept],
    // On this hook, a drop fails the sender's call at once.
    [drop],
  ],
  prerouting: [
    [...to(nameServer), tproxy(proxyAddress), accept],
    [toLoopback, accept],
    [tproxy(proxyAddress), accept],
    // No server runs.
    [tcp, resetTcp],
  ],
});

const put = (type: number, ...parts: Buffer[]) => message(type, NLM_F_CREATE | NLM_F_REPLACE, ...parts);
const address = (family: number, prefix: number, bytes: Buffer) =>
  put(RTM_NEWADDR, Buffer.of(family, prefix, 0, RT_SCOPE_HOST), lo, attribute(IFA_LOCAL, bytes));

// With AI_ADDRCONFIG, glibc looks up a family only if it has an address other than 127.0.0.1 or ::1. An IPv4 address
// alone would hide ::1 from the clients of a server that listens on "localhost".
const ipv4Address = address(AF_INET, 8, addressBytes(proxyAddress.host));
const ipv6Address = address(AF_INET6, 128, Buffer.from("fd00c0991ce000000000000000000077", "hex"));
const defaultRoute = put(
  RTM_NEWROUTE,
  Buffer.of(AF_INET, 0, 0, 0, RT_TABLE_MAIN, RTPROT_BOOT, RT_SCOPE_LINK, RTN_UNICAST),
  native32(0),
  attribute(RTA_OIF, lo),
  attribute(RTA_PREFSRC, addressBytes("127.0.0.1")),
);

/** Sets up the network namespace that this thread is in, perhaps again. It gets a route only once it has the rules. */
export function divert(): void {
  const netfilter = openNetlink(NETLINK_NETFILTER);
  // Closing it just after a change waits for an RCU grace period.
  setTimeout(closeSync, 1000, netfilter);
  tell(netfilter, rules);
  const routing = openNetlink(NETLINK_ROUTE);
  try {
    tell(routing, Buffer.concat([ipv4Address, defaultRoute]));
    tell(routing, ipv6Address);
  } catch (error) {
    // The kernel has no IPv6, or has it turned off.
    if (!/^(ENOTSUP|EACCES)$/.test(errorCode(error) ?? "")) throw error;
  } finally {
    closeSync(routing);
  }
}
