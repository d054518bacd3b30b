/** Who can open a link, narrowest first. */
export const linkAccesses = ["private", "signed_in", "public"] as const;
export type LinkAccess = (typeof linkAccesses)[number];

export const linkRefusals = {
  link_private: { status: 403, remedy: "Ask its owner to share it, or sign in as its owner." },
  link_unavailable: { status: 503, remedy: "Try again later, or tell whoever gave you the link." },
} as const;

const waysIn =
  "in a browser, after `coppice open` or the sign-in page, or from a script that sends a credential in X-Coppice-Token";

const audiences: Record<LinkAccess, string> = {
  private: `The link is private. Only someone signed in to this account can open it: ${waysIn}.`,
  signed_in: `Anyone who has the link and is signed in to this server, with any account, can open it: ${waysIn}.`,
  public: "The link is public: anyone who has it and can reach this server can open it, without signing in.",
};

/** Who can open the link and until when, in the words that the CLI and the tools share. */
export function describeAccess({ access, expires_at_ms }: { access: LinkAccess; expires_at_ms: number | null }) {
  return audiences[access] + (expires_at_ms ? ` It expires at ${new Date(expires_at_ms).toISOString()}.` : "");
}
