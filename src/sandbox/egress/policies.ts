import { coversHost, parseHostPattern } from "../../contract/host-patterns.js";
import type { BrokeredSecret, GuestPolicy } from "../policy.js";
import { authority, type Destination, oneSpelling } from "./destination.js";
import { Denial } from "./refusal.js";

interface Pattern {
  host: string;
  port: number | undefined;
}

interface Parsed {
  allowlists: { patterns: Pattern[]; remedy: string }[];
  secrets: { patterns: Pattern[]; secret: BrokeredSecret }[];
  inner: Destination[];
}

const NO_POLICY: Parsed = {
  allowlists: [{ patterns: [], remedy: "because this workspace has no network policy yet. Try again." }],
  secrets: [],
  inner: [],
};

function parse(hosts: string[], defaultPort?: number): Pattern[] {
  const patterns = hosts.flatMap((text) => parseHostPattern(text) ?? []);
  return patterns.map(({ host, port }) => ({ host: oneSpelling(host), port: port ?? defaultPort }));
}

function covers(patterns: Pattern[], to: Destination): boolean {
  return patterns.some(({ host, port = to.port }) => port === to.port && coversHost(host, oneSpelling(to.host)));
}

/** What each guest may reach, and the secrets that it has there. Nothing here asks a resolver. */
export class Policies {
  private readonly byGuest = new Map<string, Parsed>();

  set(guestId: string, { allowlists, secrets, inner = [] }: GuestPolicy): void {
    this.byGuest.set(guestId, {
      inner,
      allowlists: allowlists.map(({ hosts, remedy }) => ({ patterns: parse(hosts), remedy })),
      secrets: secrets.map((secret) => ({ patterns: parse(secret.hosts, 443), secret })),
    });
  }

  forget(guestId: string): void {
    this.byGuest.delete(guestId);
  }

  denialOf(guestId: string, to: Destination): Denial | undefined {
    const list = this.of(guestId).allowlists.find(({ patterns }) => !covers(patterns, to));
    if (!list) return undefined;
    const bare = authority(to).replace(/:\d+$/, "");
    const remedy = list.remedy.replaceAll("{host}", bare).replace(/^(?=\w)/, " ");
    return new Denial(to, `${to.port ? authority(to) : bare} is refused${remedy}`);
  }

  /** A name is refused unless one port of it is on every list. Port 0 stands for those that no pattern names. */
  denialOfName(guestId: string, host: string): Denial | undefined {
    const { allowlists } = this.of(guestId);
    const ports = new Set([0, ...allowlists.flatMap(({ patterns }) => patterns.map(({ port }) => port ?? 0))]);
    const isOpen = (port: number) => allowlists.every(({ patterns }) => covers(patterns, { host, port }));
    return [...ports].some(isOpen) ? undefined : this.denialOf(guestId, { host, port: 0 });
  }

  secretsFor(guestId: string, to: Destination): BrokeredSecret[] {
    return this.of(guestId).secrets.flatMap(({ patterns, secret }) => (covers(patterns, to) ? secret : []));
  }

  innerOf(guestId: string): Destination[] {
    return this.of(guestId).inner;
  }

  private of(guestId: string): Parsed {
    return this.byGuest.get(guestId) ?? NO_POLICY;
  }
}
