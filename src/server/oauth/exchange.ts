import { type IncomingMessage, ServerResponse } from "node:http";
import { Readable } from "node:stream";
import type Provider from "oidc-provider";
import { pageHeaders } from "../pages.js";

export interface Question {
  /** With its query. */
  path: string;
  /** The client's. */
  address: string;
  headers?: Record<string, string | undefined>;
  /** Makes it a POST. */
  body?: string;
}

export type Exchange = (question: Question) => Promise<Response>;

/**
 * The provider as a function. It sees only requests that the server has written, so no header of a stranger's decides
 * its URLs; and its cookies, which a link's app on the same site could forge, never reach a browser or come from one.
 */
export function exchangeWith(provider: Provider): Exchange {
  const { host, protocol } = new URL(provider.issuer);
  const answers = new WeakMap<IncomingMessage, Response>();
  provider.proxy = true;
  provider.use(async (context, next) => {
    await next();
    context.respond = false;
    const headers = new Headers(context.response.is("html") ? pageHeaders : {});
    for (const name of ["content-type", "cache-control", "location", "www-authenticate"]) {
      const value = context.response.get(name);
      if (value) headers.set(name, value);
    }
    const body = typeof context.body === "string" ? context.body : JSON.stringify(context.body);
    answers.set(context.req, new Response(body, { status: context.status, headers }));
  });
  const handle = provider.callback();

  return async ({ path, address, headers, body }) => {
    const bytes = Buffer.from(body ?? "");
    const request = Object.assign(Readable.from([bytes], { objectMode: false }), {
      method: body === undefined ? "GET" : "POST",
      url: path,
      socket: { remoteAddress: address },
      headers: { ...headers, host, "x-forwarded-proto": protocol.slice(0, -1), "content-length": `${bytes.length}` },
    }) as unknown as IncomingMessage;
    await handle(request, new ServerResponse(request));
    const answer = answers.get(request);
    if (!answer) throw new Error("oidc-provider gave no answer");
    return answer;
  };
}
