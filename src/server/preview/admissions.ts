import type { ServerResponse } from "node:http";
import type { Duplex } from "node:stream";
import type { Principal } from "../../core/accounts/principal.js";
import type { Core } from "../../core/core.js";
import { authorizeVisit, type OpenLink } from "../../core/links/links.js";
import type { LinkRow } from "../../core/links/rows.js";

type Connection = ServerResponse | Duplex;

/** What a request offers: a script's token, or else the passes in a browser's cookies, and who sends them. */
export type Proof = string | { passes: string[]; localUser: string };

/** How long a decision is used again, if nothing that it rests on changes. */
const reuseMs = 30_000;

/** One visitor's leave to use one link, and the connections that stand on it. They are cut when it ends. */
export class Admission {
  readonly link: LinkRow;
  readonly isOwner: boolean;
  private readonly connections = new Set<Connection>();
  private readonly watches: (() => void)[];
  private readonly timer = setTimeout(() => this.retire(), reuseMs);
  private readonly untilMs: number;
  private state: "fresh" | "retired" | "ended" = "fresh";

  constructor(
    private readonly core: Core,
    { link, workspace }: OpenLink,
    /** Nobody, on a public link. */
    readonly visitor: Principal | undefined,
    private readonly forget: () => void,
  ) {
    this.link = link;
    this.isOwner = visitor?.accountId === workspace.account_id;
    this.untilMs = Math.min(link.expires_at_ms ?? Infinity, visitor?.expiresAtMs ?? Infinity);
    const [retire, end] = [() => this.retire(), () => this.end()];
    // Finding out whether a change ends it takes a look-up. Retiring takes none, so the very next request is judged anew.
    this.watches = [core.links.onChange(link.token, retire), core.links.whenClosedTo(link.token, visitor, end)];
    if (visitor) {
      this.watches.push(
        core.bus.subscribe("account.revocation", visitor.accountId, retire),
        core.credentials.whenOver(visitor, end),
      );
    }
  }

  get isFresh(): boolean {
    return this.state === "fresh" && Date.now() < this.untilMs;
  }

  /** Keeps the workspace from idling while the connection is open. False if it is too late for either. */
  carry(connection: Connection): boolean {
    if (this.state === "ended") connection.destroy();
    if (connection.destroyed) return false;
    const release = this.core.activity.hold(this.link.workspace_id);
    this.connections.add(connection);
    connection.on("close", () => {
      release();
      this.connections.delete(connection);
      if (this.state !== "fresh") this.retire();
    });
    return true;
  }

  private retire(): void {
    if (this.state === "fresh") this.state = "retired";
    clearTimeout(this.timer);
    this.forget();
    if (this.connections.size > 0) return;
    this.state = "ended";
    for (const stop of this.watches) stop();
  }

  private end(): void {
    this.state = "ended";
    for (const connection of this.connections) connection.destroy();
    this.retire();
  }
}

/** Decides who gets into links, and remembers it, so that most requests cost no query and no signature. */
export class Admissions {
  /** By the link's token, and the one piece of proof that was good. Whatever else a request holds makes no entry. */
  private readonly known = new Map<string, Admission>();

  constructor(private readonly core: Core) {}

  recall(token: string, proof: Proof): Admission | undefined {
    if (typeof proof === "string") return this.fresh(scriptKey(token, proof)) ?? this.fresh(token);
    for (const pass of proof.passes) {
      const admission = this.fresh(passKey(token, pass, proof.localUser));
      if (admission) return admission;
    }
    return this.fresh(token);
  }

  /** @throws the refusal. */
  async decide(token: string, proof: Proof): Promise<Admission> {
    const found = await this.core.links.find(token);
    const { key, visitor } = await this.identify(found, proof);
    authorizeVisit(found, visitor);
    const known = this.fresh(key);
    if (known) return known;
    const admission = new Admission(this.core, found, visitor, () => {
      if (this.known.get(key) === admission) this.known.delete(key);
    });
    this.known.set(key, admission);
    return admission;
  }

  private fresh(key: string): Admission | undefined {
    const admission = this.known.get(key);
    return admission?.isFresh ? admission : undefined;
  }

  private async identify(found: OpenLink, proof: Proof): Promise<{ key: string; visitor?: Principal }> {
    const { credentials, passes } = this.core;
    const { token, access } = found.link;
    if (access === "public") return { key: token };
    if (typeof proof === "string") {
      return { key: scriptKey(token, proof), visitor: await credentials.authenticate(proof) };
    }
    let failure: unknown;
    for (const pass of proof.passes) {
      try {
        const visitor = await passes.holder(pass, token, proof.localUser);
        authorizeVisit(found, visitor);
        return { key: passKey(token, pass, proof.localUser), visitor };
      } catch (error) {
        failure = error;
      }
    }
    if (failure) throw failure;
    return { key: token };
  }
}

const scriptKey = (token: string, credential: string) => `${token} script ${credential}`;
const passKey = (token: string, pass: string, localUser: string) => `${token} pass ${localUser} ${pass}`;
