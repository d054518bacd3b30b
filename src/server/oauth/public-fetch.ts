import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { get } from "node:https";
import type { LookupFunction } from "node:net";
import { connectorLimits } from "../../contract/sign-in-terms.js";
import { machineAddresses, objectionTo } from "../../sandbox/egress/addresses.js";
import { authority, type Destination, destinationOf, oneSpelling } from "../../sandbox/egress/destination.js";

/** Its message is fit to show to whoever gave the URL. */
export class FetchRefused extends Error {}

/** Whether the server may connect to `address`, which the host of `to` resolved to, on a stranger's word. */
export function mayReach(to: Destination, address: string, allowed: Destination[], own: string[]): boolean {
  const names = [to.host, address].map(oneSpelling);
  const listed = allowed.some(({ host, port }) => port === to.port && names.includes(oneSpelling(host)));
  return listed || objectionTo(address, own) === undefined;
}

/** GETs a small document over https, from a public address or a listed one. It follows no redirect. */
export async function fetchPublic(url: URL, allowed: Destination[], timeoutMs = 5000) {
  const to = url.protocol === "https:" ? destinationOf(url) : undefined;
  if (!to) throw new FetchRefused("It is not an https URL.");
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    const late = once(signal, "abort").then(() => []);
    const found: LookupAddress[] = await Promise.race([lookup(to.host, { all: true }).catch(() => []), late]);
    const own = machineAddresses();
    const addresses = found.filter(({ address }) => mayReach(to, address, allowed, own));
    const [first] = addresses;
    // One message for both, so that strangers cannot learn which inner names exist.
    if (!first) {
      throw new FetchRefused(
        `${authority(to)} has no public address, and is not in the server's COPPICE_EGRESS_ALLOW.`,
      );
    }
    // The connection goes to the addresses that were judged: DNS is not asked again.
    const judged: LookupFunction = (_name, { all }, done) =>
      all ? done(null, addresses) : done(null, first.address, first.family);
    const headers = { accept: "application/json", "user-agent": "coppice" };
    const request = get(url, { agent: false, lookup: judged, signal, headers }).on("error", () => {});
    const [response] = (await once(request, "response", { signal })) as [IncomingMessage];
    return { text: await read(response), headers: response.headers };
  } catch (error) {
    if (signal.aborted) throw new FetchRefused(`It did not arrive within ${timeoutMs / 1000} s.`);
    if (error instanceof FetchRefused) throw error;
    throw new FetchRefused(`The connection failed (${(error as NodeJS.ErrnoException).code}).`);
  }
}

async function read(response: IncomingMessage): Promise<string> {
  if (response.statusCode !== 200) {
    response.destroy();
    throw new FetchRefused(`Its server answered ${response.statusCode}.`);
  }
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > connectorLimits.bodyBytes) throw new FetchRefused(`It is over ${connectorLimits.bodyBytes} bytes.`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
