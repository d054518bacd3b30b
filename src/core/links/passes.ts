import type { Credentials } from "../accounts/credentials.js";
import type { Principal } from "../accounts/principal.js";
import type { Signer } from "../accounts/signer.js";
import { expiredToken, unknownToken } from "../accounts/tokens.js";
import { randomText } from "../ids.js";

const ticketMs = 30_000;
const passMs = 30 * 24 * 3600_000;

interface Ticket {
  link: string;
  embedded: boolean;
  /** When the pass that it buys ends, which is no later than the token that asked for it. */
  passUntil: number;
  serial: string;
}

/** A ticket carries a sign-in to one link's origin in a URL, once; there, a pass keeps it in a cookie. */
export class Passes {
  /** Serials of tickets that are not spent. A restart voids them, and a browser then fetches another. */
  private readonly unspent = new Set<string>();

  constructor(
    private readonly signer: Signer,
    private readonly credentials: Credentials,
  ) {}

  ticket({ credentialId: credential, expiresAtMs }: Principal, link: string, embedded: boolean) {
    const passUntil = Math.min(Date.now() + passMs, expiresAtMs ?? Number.POSITIVE_INFINITY);
    const expires = Math.min(Date.now() + ticketMs, passUntil);
    const serial = randomText(16);
    this.unspent.add(serial);
    setTimeout(() => this.unspent.delete(serial), ticketMs).unref();
    const subject = JSON.stringify({ link, embedded, passUntil, serial } satisfies Ticket);
    return { ticket: this.signer.sign("ticket", { credential, subject, expires }), expires };
  }

  async redeem(ticket: string, at: string): Promise<{ visitor: Principal; pass: string; embedded: boolean }> {
    const { principal: visitor, subject = "" } = await this.credentials.derived("ticket", ticket, "browser");
    const { link, embedded, passUntil, serial } = JSON.parse(subject) as Ticket;
    if (link !== at) throw unknownToken();
    if (!this.unspent.delete(serial)) throw expiredToken();
    const pass = this.signer.sign("pass", { credential: visitor.credentialId, subject: link, expires: passUntil });
    return { visitor, pass, embedded };
  }

  async holder(pass: string, link: string): Promise<Principal> {
    const { principal, subject } = await this.credentials.derived("pass", pass, "browser");
    if (subject !== link) throw unknownToken();
    return principal;
  }
}
