import { isLoopback } from "../../contract/settings.js";
import { isAdmissionRule } from "../../core/sign-in/admission.js";
import type { Reader } from "./reader.js";

const day = 24 * 3600_000;

export type ProviderSettings = NonNullable<ReturnType<typeof providerSettings>>;

export function signInSettings(read: Reader) {
  return {
    provider: providerSettings(read),
    failures: read.number("COPPICE_SIGNIN_FAILURES", 10, 1),
    failureWindowMs: read.seconds("COPPICE_SIGNIN_WINDOW_SECS", 300_000),
    sessionMs: 1000 * read.number("COPPICE_SIGNIN_SESSION_SECS", 30 * 86_400, 1, 30 * 86_400),
    pageTokenMs: read.seconds("COPPICE_PAGE_TOKEN_SECS", 900_000),
    connectors: {
      accessMs: read.seconds("COPPICE_OAUTH_ACCESS_SECS", 3600_000),
      refreshMs: day * read.number("COPPICE_OAUTH_REFRESH_DAYS", 90, 7, 365),
      unusedClientMs: read.seconds("COPPICE_OAUTH_UNUSED_CLIENT_SECS", day),
      registrationsPerHour: read.number("COPPICE_OAUTH_REGISTRATIONS_PER_HOUR", 100, 1),
    },
  };
}

function providerSettings({ text, list, flag, misfit }: Reader) {
  const given = text("COPPICE_OIDC_ISSUER");
  const clientId = text("COPPICE_OIDC_CLIENT_ID");
  const clientSecret = text("COPPICE_OIDC_CLIENT_SECRET");
  const name = text("COPPICE_OIDC_NAME");
  const scopes = list("COPPICE_OIDC_SCOPES");
  const allow = list("COPPICE_OIDC_ALLOW");
  const createAccounts = flag("COPPICE_OIDC_CREATE_ACCOUNTS", true);
  if (!given && !clientId && !clientSecret && allow.length === 0) return undefined;

  const missing = (setting: string, wanted: string) =>
    new Error(`Signing in through an OpenID provider needs ${setting} too. Set it to ${wanted}.`);
  const anIssuer = "the provider's https URL, such as https://accounts.google.com";
  const rules = "who may sign in: e-mail domains, addresses, group:NAME, or * for everyone whom the provider knows";
  if (!given) throw missing("COPPICE_OIDC_ISSUER", anIssuer);
  const issuer = URL.parse(given.replace(/\/\.well-known\/openid-configuration$/, ""));
  if (!issuer || !(issuer.protocol === "https:" || (issuer.protocol === "http:" && isLoopback(issuer.hostname)))) {
    throw misfit("COPPICE_OIDC_ISSUER", anIssuer);
  }
  if (!clientId) throw missing("COPPICE_OIDC_CLIENT_ID", "the id that the provider gave this server");
  if (allow.length === 0) throw missing("COPPICE_OIDC_ALLOW", rules);
  if (!allow.every(isAdmissionRule)) throw misfit("COPPICE_OIDC_ALLOW", rules);
  const scope = [...new Set(["openid", ...(scopes.length ? scopes : ["email", "profile"])])].join(" ");
  return { issuer, clientId, clientSecret, name: name ?? issuer.hostname, scope, allow, createAccounts };
}
