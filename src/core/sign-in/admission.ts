/** What an OpenID provider says of a person. */
export interface Claims {
  iss: string;
  sub: string;
  [claim: string]: unknown;
}

/** `*`, `group:NAME`, an e-mail address or a domain. */
export const isAdmissionRule = (rule: string) => /^(\*|group:.+|([^@]+@|@)?[a-z0-9-]+(\.[a-z0-9-]+)+)$/i.test(rule);

/** In lower case. Only ASCII counts: U+212A, the kelvin sign, would become another person's "k". */
export function verifiedEmail({ email, email_verified }: Claims): string | undefined {
  // Amazon Cognito sends the flag as text.
  const verified = email_verified === true || email_verified === "true";
  return verified && typeof email === "string" && /^[!-?A-~]+@[!-?A-~]+$/.test(email) ? email.toLowerCase() : undefined;
}

export function isAdmitted(rules: string[], claims: Claims): boolean {
  const email = verifiedEmail(claims);
  return rules.some((rule) => {
    if (rule === "*") return true;
    if (rule.startsWith("group:")) return [claims.groups].flat().includes(rule.slice("group:".length));
    const wanted = rule.toLowerCase().replace(/^@/, "");
    return wanted === (wanted.includes("@") ? email : email?.split("@")[1]);
  });
}
