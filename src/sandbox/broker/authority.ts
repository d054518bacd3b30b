import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createSecureContext, type SecureContext } from "node:tls";
import { spellingsOf } from "../egress/destination.js";

export const authorityName = "Coppice secret broker";

const LEAF_DAYS = 30;
const RENEW_MS = 86_400_000;
const REMEMBERED_LEAVES = 1024;

/** The certificate authority of this installation. Guests trust it; the server itself does not. */
export class Authority {
  private readonly leaves = new Map<string, { context: Promise<SecureContext>; until: number }>();

  private constructor(
    private readonly key: KeyObject,
    /** As PEM. */
    readonly certificate: string,
  ) {}

  /** Makes the file if there is none. */
  static async open(file: string): Promise<Authority> {
    if (!existsSync(file)) {
      const { makeAuthority } = await import("./x509.js");
      writeFileSync(`${file}.new`, await makeAuthority(authorityName), { mode: 0o600, flush: true });
      renameSync(`${file}.new`, file);
    }
    const pem = readFileSync(file);
    try {
      return new Authority(createPrivateKey(pem), new X509Certificate(pem).toString());
    } catch {
      throw new Error(
        `${file} does not hold a key and a certificate. Restore it, or delete it to have a new one made: ` +
          "a running workspace trusts the new one after a pause.",
      );
    }
  }

  /** What the broker shows a guest that has dialled this name or address. */
  contextFor(host: string): Promise<SecureContext> {
    const known = this.leaves.get(host);
    if (known && known.until > Date.now()) return known.context;
    if (this.leaves.size >= REMEMBERED_LEAVES) this.leaves.clear();
    const context = import("./x509.js")
      .then(({ makeLeaf }) => makeLeaf({ key: this.key, certificate: this.certificate }, spellingsOf(host), LEAF_DAYS))
      .then(createSecureContext);
    this.leaves.set(host, { context, until: Date.now() + RENEW_MS });
    context.catch(() => this.leaves.delete(host));
    return context;
  }
}
