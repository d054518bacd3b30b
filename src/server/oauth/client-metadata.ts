import { textStart } from "../../contract/cut.js";
import type { Destination } from "../../sandbox/egress/destination.js";
import { FetchRefused, fetchPublic } from "./public-fetch.js";

type Metadata = Record<string, unknown>;

/**
 * The part of a client's description that this server acts on. RFC 7591 lets it replace the rest, so no client fails
 * over a scope, a grant type or a logo that would never be used.
 */
export function usableMetadata(given: Metadata): Metadata {
  const { client_name, redirect_uris, token_endpoint_auth_method, jwks, jwks_uri } = given;
  const allHttps = [redirect_uris].flat().every((uri) => typeof uri === "string" && /^https:/i.test(uri));
  return {
    client_name: (typeof client_name === "string" && plain(client_name)) || undefined,
    redirect_uris,
    token_endpoint_auth_method: token_endpoint_auth_method ?? undefined,
    ...(token_endpoint_auth_method === "private_key_jwt" && { jwks, jwks_uri }),
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    // Few clients say that they are native. That type allows an app's own scheme and any loopback port, and no other http.
    application_type: allHttps ? "web" : "native",
  };
}

/** Without what could steer a terminal, or turn around the text that follows. */
const plain = (name: string) => textStart(name.replace(/[\p{C}\s]+/gu, " ").trim(), 60);

/** How the provider fetches metadata documents and clients' keys. */
export const fetchForProvider = (allowed: Destination[]) => async (url: string | URL | Request) => {
  const { text, headers } = await fetchPublic(new URL(String(url)), allowed);
  const document = objectIn(text);
  const body = "client_id" in document ? usableDocument(document) : document;
  return Response.json(body, { headers: { "cache-control": headers["cache-control"] ?? "" } });
};

function usableDocument(document: Metadata): Metadata {
  const { client_id, client_secret, token_endpoint_auth_method: one } = document;
  const methods = [one, document.token_endpoint_auth_methods_supported].flat().filter(Boolean);
  // A client that offers a choice may use any of it, so the weakest is all that can be demanded.
  const token_endpoint_auth_method = methods.includes("none") ? "none" : (methods[0] ?? "none");
  // The provider refuses a document that holds a secret.
  return { ...usableMetadata({ ...document, token_endpoint_auth_method }), client_id, client_secret };
}

function objectIn(text: string): Metadata {
  try {
    return { ...JSON.parse(text) };
  } catch {
    throw new FetchRefused("It is not JSON.");
  }
}
