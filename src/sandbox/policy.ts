/** What core tells a machine's egress proxy of each guest, and what it hears back. Hosts are `HostPattern`s. */
export interface GuestPolicy {
  /** A destination must be on every list. With no list, the public internet is open. */
  allowlists: Allowlist[];
  secrets: BrokeredSecret[];
  /** Destinations that may be private addresses, or the machine's own. Give them before the boot. */
  inner?: { host: string; port: number }[];
}

export interface Allowlist {
  /** One with no port covers every port. */
  hosts: string[];
  /** Follows "HOST:PORT is refused", to say by what and who can change that. `{host}` stands for the host. */
  remedy: string;
}

export interface BrokeredSecret {
  name: string;
  /** What the guest has. Letters, digits, dashes and underscores. */
  placeholder: string;
  /** Called for each request that needs it. @throws saying why there is no value, in words that a guest may read. */
  value(): string;
  /** One with no port means port 443. */
  hosts: string[];
  /** In upper case. Empty for any. */
  methods: string[];
  /** Prefixes, which start with a slash. Empty for any. */
  paths: string[];
}

/** What has happened between a guest and one destination since the last report. */
export interface Traffic {
  guest: string;
  host: string;
  /** 0 for the look-up of a name. */
  port: number;
  verdict: "allowed" | "denied";
  /** For a denial: the whole of what the program was told. */
  reason?: string;
  /** New connections, or attempts. */
  connections: number;
  sentBytes: number;
  receivedBytes: number;
  /** The names of the secrets that were put into requests. */
  secrets: string[];
}

export interface Egress {
  /** The `host:port` of each registry that the machine's own npm and apt use. */
  readonly registries: string[];
  /**
   * Holds from the next request on, and cuts open connections that it forbids. It may come before the guest's boot,
   * and is forgotten at its stop. A guest with no policy reaches nothing.
   */
  setPolicy(guest: string, policy: GuestPolicy): void | Promise<void>;
  /** Starts serving, once adopted guests have their policies: until then, connections wait. A denial is reported at once. */
  open(report: (traffic: Traffic) => void): void;
  /** Reports what open connections have carried so far. */
  flush(): void | Promise<void>;
}
