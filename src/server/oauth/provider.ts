import { generateKeyPairSync } from "node:crypto";
import Provider, { type Configuration, errors } from "oidc-provider";
import { limits } from "../../contract/limits.js";
import { hashOf, newToken } from "../../core/accounts/tokens.js";
import { newId } from "../../core/ids.js";
import { oauthPrefixes } from "../../core/sign-in/connectors.js";
import type { Throttle } from "../../core/sign-in/throttle.js";
import { parseAllowList } from "../../sandbox/egress/destination.js";
import type { Services } from "../services.js";
import { adapterFor } from "./adapter.js";
import { fetchForProvider } from "./client-metadata.js";
import { cannotConnectPage } from "./pages.js";
import { FetchRefused } from "./public-fetch.js";
import { resourceOf, scope } from "./resource.js";

const consentSeconds = 30 * 60;

/** oidc-provider, cut down to OAuth 2.1's code flow for one resource. `fetches` limits requests for strangers' URLs. */
export function makeProvider(services: Services, issuer: string, fetches: Throttle): Provider {
  const { core, settings, log } = services;
  const { accessMs, refreshMs } = settings.signIn.connectors;
  const resource = resourceOf(issuer);
  const off = { enabled: false };

  const configuration: Configuration = {
    adapter: (kind) => adapterFor(services, kind),
    fetch: fetchForProvider(parseAllowList(settings.environment.COPPICE_EGRESS_ALLOW)),
    // The provider demands a key. Nothing is signed with it: tokens are opaque, and `openid` is never granted.
    jwks: { keys: [generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" })] },
    clientDefaults: { id_token_signed_response_alg: "ES256" },
    clientAuthMethods: ["none", "client_secret_basic", "client_secret_post", "private_key_jwt"],
    responseTypes: ["code"],
    pkce: { required: () => true },
    routes: {
      authorization: "/oauth/authorize",
      token: "/oauth/token",
      registration: "/oauth/register",
      revocation: "/oauth/revoke",
      jwks: "/oauth/jwks",
    },
    interactions: { url: (_context, { uid }) => `/oauth/consent/${uid}` },
    ttl: {
      AccessToken: accessMs / 1000,
      RefreshToken: refreshMs / 1000,
      AuthorizationCode: 120,
      Interaction: consentSeconds,
      Session: consentSeconds,
      Grant: limits.lifetimeMs / 1000,
    },
    // Connectors work while nobody is there, and few ask for `offline_access`.
    issueRefreshToken: () => true,
    expiresWithSession: () => false,
    rotateRefreshToken: true,
    revokeGrantPolicy: () => true,
    async findAccount(_context, accountId, token) {
      const grantId = token && "grantId" in token ? token.grantId : undefined;
      if (grantId && !(await core.credentials.byId(grantId, "oauth").catch(() => undefined))) return undefined;
      return { accountId, claims: () => ({ sub: accountId }) };
    },
    renderError(context, { error, error_description = error }, { cause }) {
      context.type = "html";
      context.body = cannotConnectPage(
        `${error_description} (${error}).`,
        cause instanceof FetchRefused ? cause.message : "",
      );
    },
    features: {
      devInteractions: off,
      dPoP: off,
      pushedAuthorizationRequests: off,
      rpInitiatedLogout: off,
      userinfo: off,
      registration: {
        enabled: true,
        issueRegistrationAccessToken: false,
        idFactory: () => newId("client"),
        secretFactory: () => newToken(oauthPrefixes.secret),
      },
      clientIdMetadataDocument: {
        enabled: true,
        ack: "draft-03",
        cacheDuration: { min: 60, max: 3600 },
        allowFetch(context) {
          try {
            // With no context, it is the server's own look-up, which its route has counted.
            if (context) fetches.count(context.ip);
            return true;
          } catch {
            throw new errors.TemporarilyUnavailable("too many metadata documents were asked for from this address");
          }
        },
      },
      revocation: { enabled: true, allowedPolicy: (_context, client, token) => token.clientId === client.clientId },
      resourceIndicators: {
        defaultResource: () => resource,
        useGrantedResource: () => true,
        getResourceServerInfo(_context, asked) {
          if (asked !== resource) throw new errors.InvalidTarget(`the only resource here is ${resource}`);
          return { scope, audience: resource, accessTokenFormat: "opaque" };
        },
      },
    },
  };

  const provider = new Provider(issuer, configuration);
  provider.on("server_error", (_context, err) => log.error({ err }, "internal_error"));
  // The adapter keeps only the secret's hash.
  provider.Client.prototype.compareClientSecret = function (given) {
    return hashOf(given) === this.clientSecret;
  };
  for (const kind of ["AccessToken", "RefreshToken", "AuthorizationCode"] as const) {
    // The provider has no setting for a prefix. Its own method must still run: it also settles the token's format.
    const model = provider[kind].prototype as unknown as { generateTokenId(): string };
    const { generateTokenId } = model;
    model.generateTokenId = function () {
      return oauthPrefixes[kind] + generateTokenId.call(this);
    };
  }
  return provider;
}
