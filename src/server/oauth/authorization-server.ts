import type { Context } from "hono";
import { Refusal, refusal } from "../../contract/errors.js";
import { connectorLimits } from "../../contract/sign-in-terms.js";
import { isDeeper } from "../../core/nesting.js";
import { Throttle } from "../../core/sign-in/throttle.js";
import { readJson, readText } from "../api/input.js";
import { show } from "../pages.js";
import { retryAfter } from "../refusals.js";
import type { Services } from "../services.js";
import { usableMetadata } from "./client-metadata.js";
import { consent } from "./consent.js";
import { type Issuer, issuersOf } from "./issuers.js";
import { cannotConnectPage, returnPage } from "./pages.js";
import { resourceOf, scope } from "./resource.js";

export type AuthorizationServer = ReturnType<typeof authorizationServer>;

type Step = (context: Context, issuer: Issuer) => Promise<Response>;

/** The other parameters are OpenID's, and Coppice is nobody's identity provider. */
const authorizationParameters =
  /^(client_id|redirect_uri|response_type|state|code_challenge|code_challenge_method|resource)$/;

const deepestMetadata = 64;

/** OAuth's routes. Each puts what real clients send into the one form that the provider is set up for. */
export function authorizationServer(services: Services) {
  const issuerOf = issuersOf(services);
  const { registrationsPerHour } = services.settings.signIn.connectors;
  const registrations = new Throttle("registrations", registrationsPerHour, 3600_000);
  const authorizations = new Throttle("requests for consent", 120, 60_000);
  const { ask, decide } = consent(services);

  const answering = (refuse: (refused: Refusal) => Response) => (step: Step) => async (context: Context) => {
    try {
      return await step(context, issuerOf(context));
    } catch (error) {
      if (error instanceof Refusal) return refuse(error);
      throw error;
    }
  };
  const forClients = answering((refused) => {
    const { status, body } = refused;
    const error = status === 429 ? "temporarily_unavailable" : "invalid_request";
    return Response.json({ error, error_description: body.detail }, { status, headers: retryAfter(refused) });
  });
  const forPeople = answering((refused) =>
    show(cannotConnectPage(refused.body.detail ?? refused.body.remedy), refused.status, retryAfter(refused)),
  );

  return {
    describe: forClients(async ({ req }, { send }) => {
      const metadata = (await (await send({ path: req.path })).json()) as object;
      return Response.json({ ...metadata, scopes_supported: [scope], response_modes_supported: ["query"] });
    }),

    keys: forClients(({ req }, { send }) => send({ path: req.path })),

    register: forClients(async ({ req }, { send, address }) => {
      registrations.count(address);
      const given = await readJson(req.raw, connectorLimits.bodyBytes);
      if (isDeeper(given, deepestMetadata)) {
        throw refusal("invalid_request", { detail: `The body is nested more than ${deepestMetadata} deep.` });
      }
      if ([given.redirect_uris].flat().length > connectorLimits.redirectUris) {
        throw refusal("invalid_request", {
          detail: `A client has at most ${connectorLimits.redirectUris} redirect_uris.`,
        });
      }
      const headers = { "content-type": "application/json" };
      return send({ path: req.path, headers, body: JSON.stringify(usableMetadata(given)) });
    }),

    authorize: forPeople(async ({ req }, { send, provider, address }) => {
      authorizations.count(address);
      const { search, searchParams: given } = new URL(req.url);
      if (search.length > connectorLimits.bodyBytes) {
        throw refusal("invalid_request", { detail: `The request is over ${connectorLimits.bodyBytes} bytes.` });
      }
      const query = new URLSearchParams([...given].filter(([name]) => authorizationParameters.test(name)));
      query.set("scope", scope);
      respellResource(query, provider.issuer);
      const answer = await send({ path: `${req.path}?${query}`, headers: { accept: "text/html" } });
      // Anyone can register any address, so sending errors there unasked would make this server an open redirector.
      // The consent page's location is a path, which is no URL by itself.
      const onward = URL.parse(answer.headers.get("location") ?? "");
      return onward ? show(returnPage(onward), 400) : answer;
    }),

    ask: forPeople(ask),
    decide: forPeople(decide),

    /** A request for tokens, or to revoke one. */
    trade: forClients(async ({ req }, { send, provider, address }) => {
      const form = new URLSearchParams(await readText(req.raw, connectorLimits.bodyBytes));
      // Clients repeat the scopes that they asked for, not the one that they got.
      form.delete("scope");
      respellResource(form, provider.issuer);
      // A client whose document offers both ways counts as public, and may sign all the same.
      if (form.has("client_assertion") && (await isPublic(form.get("client_id") ?? ""))) {
        for (const name of ["client_assertion", "client_assertion_type"]) form.delete(name);
      }
      const headers = { "content-type": req.header("content-type"), authorization: req.header("authorization") };
      const answer = await send({ path: req.path, headers, body: String(form) });
      if (answer.ok) await services.core.signIn.connectors.durable();
      return answer;

      async function isPublic(clientId: string) {
        authorizations.count(address);
        return (await provider.Client.find(clientId).catch(() => undefined))?.clientAuthMethod === "none";
      }
    }),
  };
}

/** Clients name `/mcp` with a final slash, or by its origin alone. */
function respellResource(parameters: URLSearchParams, issuer: string): void {
  const named = parameters.getAll("resource").map((each) => URL.parse(each)?.href.replace(/\/$/, ""));
  if (named.every((each) => each === issuer || each === resourceOf(issuer)))
    parameters.set("resource", resourceOf(issuer));
}
