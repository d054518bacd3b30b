import type { Context } from "hono";
import { textStart } from "../../contract/cut.js";
import type { Services } from "../services.js";
import { addressOf } from "./visit.js";

/** Trades a pairing code for the token of a new device. */
export async function pairDevice(services: Services, context: Context, code: string): Promise<string> {
  const { pairing, credentials, audit } = services.core;
  const address = addressOf(services, context);
  const label = textStart(context.req.header("user-agent") ?? "", 200) ?? "";
  const token = await pairing.pair(code, address, label);
  await audit.record({ principal: await credentials.authenticate(token), address, action: "pair", detail: { label } });
  return token;
}
