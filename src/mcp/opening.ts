import type { Readable } from "node:stream";
import { stringifyExact } from "../contract/exact-json.js";
import type { Caller } from "./caller.js";
import { catalogue } from "./catalogue.js";
import { introduction, toolsOf } from "./introduction.js";

/** The id under which the SDK is shown `initialize` afterwards. Its answer to that is for nobody. */
export const replayId = "coppice:opening";

/** After this, the SDK takes the list over, since other requests may be waiting behind it. */
const listMs = 1000;
const longestLine = 65_536;

interface Message {
  jsonrpc?: unknown;
  id?: unknown;
  method?: unknown;
  params?: { protocolVersion?: string; capabilities?: unknown; clientInfo?: unknown; _meta?: unknown };
}

/**
 * Answers the usual first three messages on stdio, for which a person waits as their agent starts. Loading the SDK
 * takes several times as long as Node's own start. At anything unusual it stops, and leaves `input` as the SDK should
 * read it. Resolves to the external tools that it has listed, if it came so far.
 */
export async function answerOpening(caller: Caller, input: Readable, ended: Promise<void>) {
  let unread = Buffer.alloc(0);
  let replay = "";
  const peek = async (method: string): Promise<Message | undefined> => {
    while (!unread.includes("\n") && unread.length < longestLine) {
      const more: Buffer | null = input.read();
      if (more) unread = Buffer.concat([unread, more]);
      else if (!(await readable(input, ended))) return undefined;
    }
    try {
      const message: Message = JSON.parse(unread.toString("utf8", 0, unread.indexOf("\n")));
      const isRequest = typeof message.id === "string" || Number.isSafeInteger(message.id);
      const isUsual = message.jsonrpc === "2.0" && message.method === method && !message.params?._meta;
      return isUsual && isRequest !== method.startsWith("notifications/") ? message : undefined;
    } catch {
      return undefined;
    }
  };
  const take = ({ id }: Message, result?: object, shown?: Message) => {
    unread = unread.subarray(unread.indexOf("\n") + 1);
    if (result) process.stdout.write(`${stringifyExact({ jsonrpc: "2.0", id, result })}\n`);
    if (shown) replay += `${JSON.stringify(shown)}\n`;
  };

  try {
    const hello = await peek("initialize");
    const { protocolVersion = "", capabilities, clientInfo } = hello?.params ?? {};
    if (!hello || !capabilities || !clientInfo || !catalogue.revisions.includes(protocolVersion)) return undefined;
    take(hello, { protocolVersion, ...introduction(caller) }, { ...hello, id: replayId });

    const ready = await peek("notifications/initialized");
    if (!ready) return undefined;
    take(ready, undefined, ready);

    const list = await peek("tools/list");
    if (!list) return undefined;
    const late = new Promise<undefined>((resolve) => setTimeout(resolve, listMs, undefined).unref());
    const found = await Promise.race([toolsOf(caller, true), late]).catch(() => undefined);
    if (found) take(list, { tools: found.tools });
    return found?.external;
  } finally {
    input.unshift(Buffer.concat([Buffer.from(replay), unread]));
  }
}

/** False when no more will come. */
function readable(input: Readable, ended: Promise<void>): Promise<boolean> {
  let onReadable = () => {};
  return new Promise<boolean>((resolve) => {
    onReadable = () => resolve(true);
    input.once("readable", onReadable);
    void ended.then(() => resolve(input.readableLength > 0));
  }).finally(() => input.off("readable", onReadable));
}
