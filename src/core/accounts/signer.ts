import { createHmac, timingSafeEqual } from "node:crypto";

/** What a derived token says. It is stored nowhere, and is good only while its credential is. */
export interface Claims {
  credential: string;
  /** The workspace of a biscuit, or the link of a ticket or a pass. */
  subject?: string;
  expires?: number;
}

export const prefixes = { identity: "cpi_", biscuit: "cpb_", page: "cpw_", ticket: "cpt_", pass: "cpl_" } as const;
export type Purpose = keyof typeof prefixes;

export class Signer {
  constructor(private readonly key: Buffer) {}

  sign(purpose: Purpose, claims: Claims): string {
    return this.seal(prefixes[purpose] + Buffer.from(JSON.stringify(claims)).toString("base64url"));
  }

  /** The claims of a token that we signed for this purpose, expired or not. */
  open(purpose: Purpose, token: string): Claims | undefined {
    const [body = ""] = token.split(".");
    const [given, right] = [Buffer.from(token), Buffer.from(this.seal(body))];
    if (!body.startsWith(prefixes[purpose]) || given.length !== right.length || !timingSafeEqual(given, right)) return;
    return JSON.parse(Buffer.from(body.slice(prefixes[purpose].length), "base64url").toString()) as Claims;
  }

  digest(text: string): string {
    return createHmac("sha256", this.key).update(text).digest("base64url");
  }

  private seal(body: string): string {
    return `${body}.${this.digest(body)}`;
  }
}
