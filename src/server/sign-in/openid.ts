import * as openid from "openid-client";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import type { Claims } from "../../core/sign-in/admission.js";
import type { ProviderSettings } from "../settings/sign-in.js";

/** What a browser keeps while it is away at the provider. */
export interface Attempt {
  state: string;
  nonce: string;
  verifier: string;
}

const timeoutSeconds = 10;
const rediscoverMs = 3600_000;

/** The server as a client of the team's OpenID provider. */
export class OpenIdProvider {
  private known?: { configuration: openid.Configuration; until: number };

  constructor(private readonly settings: ProviderSettings) {}

  async begin(redirect_uri: string): Promise<{ url: string; attempt: Attempt }> {
    const [state, nonce, verifier] = [openid.randomState(), openid.randomNonce(), openid.randomPKCECodeVerifier()];
    const { href } = openid.buildAuthorizationUrl(await this.discover(), {
      redirect_uri,
      scope: this.settings.scope,
      state,
      nonce,
      code_challenge: await openid.calculatePKCECodeChallenge(verifier),
      code_challenge_method: "S256",
    });
    return { url: href, attempt: { state, nonce, verifier } };
  }

  /** `callback` is the URL that the provider sent the browser back to. */
  async finish(callback: URL, { state, nonce, verifier }: Attempt): Promise<Claims> {
    const configuration = await this.discover();
    try {
      const checks = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: verifier, idTokenExpected: true };
      const tokens = await openid.authorizationCodeGrant(configuration, callback, checks);
      const claims = tokens.claims() as openid.IDToken;
      const lacksGroups = !claims.groups && this.settings.allow.some((rule) => rule.startsWith("group:"));
      const hasEmail = claims.email !== undefined && claims.email_verified !== undefined;
      if ((hasEmail && !lacksGroups) || !configuration.serverMetadata().userinfo_endpoint) return claims;
      const more = await openid.fetchUserInfo(configuration, tokens.access_token, claims.sub);
      // An address and the word that it is verified must come from one answer.
      const { email, email_verified } = hasEmail || more.email === undefined ? claims : more;
      return { ...more, ...claims, email, email_verified };
    } catch (error) {
      if (error instanceof openid.AuthorizationResponseError) {
        throw refusal("sign_in_failed", { detail: `The provider answered ${textStart(error.error, 80)}.` });
      }
      throw this.unavailable("did not confirm the sign-in", error);
    }
  }

  private async discover(): Promise<openid.Configuration> {
    if (this.known && this.known.until > Date.now()) return this.known.configuration;
    const { issuer, clientId, clientSecret } = this.settings;
    const authenticate: openid.ClientAuth = (server, ...rest) => {
      if (!clientSecret) return openid.None()(server, ...rest);
      const takesPost = server.token_endpoint_auth_methods_supported?.includes("client_secret_post");
      return (takesPost ? openid.ClientSecretPost : openid.ClientSecretBasic)(clientSecret)(server, ...rest);
    };
    const execute = issuer.protocol === "http:" ? [openid.allowInsecureRequests] : [];
    const configuration = await openid
      .discovery(issuer, clientId, undefined, authenticate, { execute, timeout: timeoutSeconds })
      .catch((error) => {
        throw this.unavailable("cannot be reached, or does not describe itself as that issuer", error);
      });
    this.known = { configuration, until: Date.now() + rediscoverMs };
    return configuration;
  }

  /** The library's errors carry the provider's answer, tokens included, so only their words go to the log. */
  private unavailable(what: string, error: unknown) {
    const { message, error: code, cause } = error as Error & { error?: string };
    const words = [message, code, cause instanceof Error && cause.message].filter(Boolean).join(": ");
    const detail = `The provider at ${this.settings.issuer.href} ${what}.`;
    return refusal("provider_unavailable", { detail }, { cause: new Error(words) });
  }
}
