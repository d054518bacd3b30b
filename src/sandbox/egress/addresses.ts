import { isIP } from "node:net";
import { networkInterfaces } from "node:os";
import ipaddr from "ipaddr.js";

const GLOBAL_UNICAST = ipaddr.IPv6.parseCIDR("2000::/3");
const NAT64 = ipaddr.IPv6.parseCIDR("64:ff9b::/96");
/** Azure serves each machine its configuration and secrets from this address, which is in public space. */
const AZURE_PLATFORM = "168.63.129.16";

const KINDS: Record<string, string> = {
  loopback: "a loopback address",
  linkLocal: "a link-local address",
  multicast: "a multicast address",
  private: "a private address",
  uniqueLocal: "a private address",
  carrierGradeNat: "a private address",
};
const RESERVED = "a reserved address";

/** The address that packets end up at: an IPv4-mapped or NAT64 address stands for the IPv4 address inside it. */
function effective(address: string): ipaddr.IPv4 | ipaddr.IPv6 {
  // ipaddr.js reads the obsolete form ::1.2.3.4 as mapped, which the kernel does not. The URL parser spells it in hex.
  const plain = address.includes(":") ? new URL(`http://[${address.split("%")[0]}]`).hostname.slice(1, -1) : address;
  const parsed = ipaddr.process(plain);
  const translated = parsed instanceof ipaddr.IPv6 && parsed.match(NAT64);
  return translated ? ipaddr.fromByteArray(parsed.toByteArray().slice(12)) : parsed;
}

export function machineAddresses(): string[] {
  return Object.values(networkInterfaces()).flatMap((all = []) => all.map(({ address }) => address));
}

/** What keeps guests from an address, as in "it is ...". Nothing, for a public address of another machine. */
export function objectionTo(address: string, ownAddresses: readonly string[]): string | undefined {
  if (!isIP(address)) return RESERVED;
  const target = effective(address);
  const range = target.range();
  if (range !== "unicast") return KINDS[range] ?? RESERVED;
  if (target instanceof ipaddr.IPv6 && !target.match(GLOBAL_UNICAST)) return RESERVED;
  const spelled = target.toString();
  if (spelled === AZURE_PLATFORM) return RESERVED;
  if (ownAddresses.some((own) => effective(own).toString() === spelled)) return "an address of the server's machine";
  return undefined;
}

/** Where people keep their own servers. Link-local and reserved addresses, as of clouds' metadata services, are not. */
export function isOnInnerNetwork(address: string): boolean {
  const objection = objectionTo(address, []);
  const isMetadata = /^(fd00:ec2:|100\.100\.100\.200$)/.test(effective(address).toString());
  return !isMetadata && [undefined, KINDS.loopback, KINDS.private].includes(objection);
}

/** Names that mean loopback whatever DNS says (RFC 6761). */
export function isLoopbackName(host: string): boolean {
  return host === "localhost" || host.endsWith(".localhost");
}

export function isLoopbackHost(host: string): boolean {
  return isIP(host) ? ipaddr.process(host).range() === "loopback" : isLoopbackName(host);
}

/** Names that public DNS never holds, so that they can only be on somebody's inner network. */
export function isInnerName(host: string): boolean {
  return !host.includes(".") || /\.(internal|intranet|local|localdomain|lan|home|corp|private|svc|arpa)$/.test(host);
}
