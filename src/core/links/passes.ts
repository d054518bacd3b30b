import type { Credentials } from "../accounts/credentials.js";
import type { Principal } from "../accounts/principal.js";
import type { Signer } from "../accounts/signer.js";
import { expiredToken, unknownToken } from "../accounts/tokens.js";
import { randomText } from "../ids.js";

const ticketMs = 30_000;
const passMs = 30 * 24 * 3600_000;

export interface TicketTerms {
  embedded?: boolean | undefined;
  /** Only the browser that has this mark can spend it. */
  mark?: string | undefined;
}

interface Ticket extends TicketTerms {
  link: string;
  /** When the pass that it buys ends, which is no later than the token that asked for it. */
  passUntil: number;
  serial: string;
}

const subjectOf = (link: string, localUser: string) => (localUser ? `${link} ${localUser}` : link);

/** A ticket carries a sign-in to one link's origin in a URL, once; there, a pass keeps it in a cookie. */
export class Passes {
  /** Serials of tickets that are not spent. A restart voids them, and a browser then fetches another. */
  private readonly unspent = new Set<string>();

  constructor(
    private readonly signer: Signer,
    private readonly credentials: Credentials,
  ) {}

  ticket({ credentialId: credential, expiresAtMs }: Principal, link: string, { embedded, mark }: TicketTerms) {
    const passUntil = Math.min(Date.now() + passMs, expiresAtMs ?? Number.POSITIVE_INFINITY);
    const expires = Math.min(Date.now() + ticketMs, passUntil);
    const serial = randomText(16);
    this.unspent.add(serial);
    setTimeout(() => this.unspent.delete(serial), ticketMs).unref();
    const subject = JSON.stringify({ link, embedded, mark, passUntil, serial } satisfies Ticket);
    return { ticket: this.signer.sign("ticket", { credential, subject, expires }), expires };
  }

  /** The pass is good only from `localUser`: the user of this machine who asks, or "" for anyone else. */
  async redeem(ticket: string, at: string, shown: string | undefined, localUser: string) {
    const { principal: visitor, subject = "" } = await this.credentials.derived("ticket", ticket, "browser");
    const { link, embedded = false, mark, passUntil, serial } = JSON.parse(subject) as Ticket;
    if (link !== at || (mark !== undefined && mark !== shown)) throw unknownToken();
    if (!this.unspent.delete(serial)) throw expiredToken();
    const pass = this.signer.sign("pass", {
      credential: visitor.credentialId,
      subject: subjectOf(link, localUser),
      expires: passUntil,
    });
    return { visitor, pass, embedded };
  }

  async holder(pass: string, link: string, localUser: string): Promise<Principal> {
    const { principal, subject } = await this.credentials.derived("pass", pass, "browser");
    if (subject !== subjectOf(link, localUser)) throw unknownToken();
    return principal;
  }
}
