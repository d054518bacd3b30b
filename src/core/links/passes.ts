import type { Credentials } from "../accounts/credentials.js";
import type { Principal } from "../accounts/principal.js";
import type { Signer } from "../accounts/signer.js";
import { unknownToken } from "../accounts/tokens.js";

const lifetimes = { ticket: 30_000, pass: 30 * 24 * 3600_000 };

/** A ticket carries a browser's session to one link's origin in a URL; there, a pass keeps it in a cookie. */
export class Passes {
  constructor(
    private readonly signer: Signer,
    private readonly credentials: Credentials,
  ) {}

  make(purpose: "ticket" | "pass", { credentialId }: Principal, link: string): string {
    const expires = Date.now() + lifetimes[purpose];
    return this.signer.sign(purpose, { credential: credentialId, subject: link, expires });
  }

  async open(purpose: "ticket" | "pass", token: string, link: string): Promise<Principal> {
    const { principal, subject } = await this.credentials.derived(purpose, token, "browser");
    if (subject !== link) throw unknownToken();
    return principal;
  }
}
