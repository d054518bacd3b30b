import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

/**
 * A team's OpenID provider, on loopback. `people` maps a login name to its claims. It answers once `admit` has named
 * the server that is its client.
 */
export async function startOpenIdProvider(people) {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  // Another site than the server's 127.0.0.1, as a real provider is.
  const issuer = `http://localhost:${listener.address().port}`;
  const client = { client_id: "coppice", client_secret: "the provider's secret for coppice" };

  function admit(serverUrl) {
    const provider = new Provider(issuer, {
      clients: [{ ...client, redirect_uris: [`${serverUrl}/signin/callback`] }],
      jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
      claims: { email: ["email", "email_verified"], profile: ["groups", "preferred_username"] },
      findAccount: (_context, sub) => ({ accountId: sub, claims: () => ({ sub, ...people[sub] }) }),
      pkce: { required: () => true },
      // Its own pages load a font from the internet.
      features: { devInteractions: { enabled: false } },
      renderError: (context, said) => Object.assign(context, { body: said }),
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    });
    const serve = provider.callback();
    listener.on("request", async (request, response) => {
      if (!request.url.startsWith("/interaction/")) return serve(request, response);
      if (request.method === "GET") {
        response.setHeader("content-type", "text/html");
        return response.end('<form method="post"><input name="login" aria-label="Login"></form>');
      }
      const accountId = new URLSearchParams(await text(request)).get("login");
      if (!people[accountId]) return provider.interactionFinished(request, response, { error: "access_denied" });
      const grant = new provider.Grant({ accountId, clientId: client.client_id });
      grant.addOIDCScope("openid email profile");
      const result = { login: { accountId }, consent: { grantId: await grant.save() } };
      return provider.interactionFinished(request, response, result);
    });
  }

  return {
    admit,
    env: {
      COPPICE_OIDC_ISSUER: issuer,
      COPPICE_OIDC_CLIENT_ID: client.client_id,
      COPPICE_OIDC_CLIENT_SECRET: client.client_secret,
    },
    close: () => listener.close().closeAllConnections(),
  };
}
