import { createHash, randomBytes } from "node:crypto";
import { visit } from "./rest.js";

/** What a browser keeps of the page that it gets on signing in. */
export const sessionKeyIn = (page) => /data-key="([\w-]+)"/.exec(page)[1];

/** The steps of OAuth's code flow, one request at a time, for a person who is signed in with `credential`. */
export async function oauthSteps(server, credential = server.token, host = new URL(server.url).host) {
  async function ask(path, init = {}) {
    const { body, ...rest } = await visit(server.url + path, { ...init, headers: { host, ...init.headers } });
    return new Response(body, rest);
  }
  const post = (path, form, headers = {}) =>
    ask(path, {
      method: "POST",
      headers: { "content-type": "application/x-www-form-urlencoded", ...headers },
      body: String(new URLSearchParams(form)),
    });
  const read = async (response) => ({ status: response.status, ...(await response.json()) });
  const signedIn = await post("/signin", { credential });
  const [cookie, session_key] = [signedIn.headers.get("set-cookie").split(";")[0], sessionKeyIn(await signedIn.text())];
  const redirect_uri = "http://127.0.0.1/callback";
  const code_verifier = randomBytes(32).toString("base64url");

  const steps = {
    cookie,
    session_key,
    ask,
    post,
    async register(metadata = {}) {
      const client = { client_name: "Steps", redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" };
      return read(await ask("/oauth/register", { method: "POST", body: JSON.stringify({ ...client, ...metadata }) }));
    },
    /** A parameter that is given as "" is left out. */
    authorize(client_id, parameters = {}) {
      const code_challenge = createHash("sha256").update(code_verifier).digest("base64url");
      const usual = { client_id, redirect_uri, response_type: "code", code_challenge, code_challenge_method: "S256" };
      const query = Object.entries({ ...usual, ...parameters }).filter(([, value]) => value);
      return ask(`/oauth/authorize?${new URLSearchParams(query)}`);
    },
    async consentPage(client_id, parameters = {}) {
      const path = (await steps.authorize(client_id, parameters)).headers.get("location");
      const response = await ask(path, { headers: { cookie } });
      const text = await response.text();
      return { path, text, headers: response.headers, proof: /name="proof" value="(\w+)"/.exec(text)[1] };
    },
    /** Resolves to the parameters with which the browser returns to the client. */
    async consent(client_id, { role = "collaborator", decision = "allow", ...parameters } = {}) {
      const { path, proof } = await steps.consentPage(client_id, parameters);
      const { headers } = await post(path, { proof, role, decision, session_key }, { cookie });
      return Object.fromEntries(new URL(headers.get("location")).searchParams);
    },
    async trade(client_id, code, more = {}) {
      const form = { grant_type: "authorization_code", client_id, code, redirect_uri, code_verifier, ...more };
      return read(await post("/oauth/token", form));
    },
    refresh: async ({ client_id, refresh_token }) =>
      read(await post("/oauth/token", { grant_type: "refresh_token", client_id, refresh_token })),
    /** The whole flow, for a new client. */
    async connect(role = "collaborator") {
      const { client_id } = await steps.register();
      return { client_id, ...(await steps.trade(client_id, (await steps.consent(client_id, { role })).code)) };
    },
  };
  return steps;
}
