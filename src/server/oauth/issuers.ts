import type { Context } from "hono";
import type Provider from "oidc-provider";
import { Throttle } from "../../core/sign-in/throttle.js";
import type { Services } from "../services.js";
import { addressOf, originOf } from "../sign-in/visit.js";
import { type Exchange, exchangeWith, type Question } from "./exchange.js";
import { makeProvider } from "./provider.js";

/** The provider that a request is for, and a way to ask it on that client's behalf. */
export interface Issuer {
  provider: Provider;
  address: string;
  send(question: Omit<Question, "address">): Promise<Response>;
}

const issuersKept = 8;

/** With a public URL there is one issuer. Without, each tunnel's port and each name for loopback is an origin. */
export function issuersOf(services: Services): (context: Context) => Issuer {
  const issuers = new Map<string, { provider: Provider; exchange: Exchange }>();
  const fetches = new Throttle("metadata documents", 60, 60_000);
  const made = new Throttle("new origins", 2 * issuersKept, 60_000);
  return (context) => {
    const [origin, address] = [originOf(services, context), addressOf(services, context)];
    let issuer = issuers.get(origin);
    if (!issuer) {
      made.count(address);
      const provider = makeProvider(services, origin, fetches);
      issuer = { provider, exchange: exchangeWith(provider) };
      issuers.set(origin, issuer);
      for (const oldest of [...issuers.keys()].slice(0, -issuersKept)) issuers.delete(oldest);
    }
    const { provider, exchange } = issuer;
    return { provider, address, send: (question) => exchange({ ...question, address }) };
  };
}
