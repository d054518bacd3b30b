import type { IncomingMessage } from "node:http";
import { pipeline, type Readable, Transform } from "node:stream";
import { createBrotliDecompress, createGunzip, createInflate } from "node:zlib";
import { endToEnd } from "../egress/messages.js";
import { Refusal } from "../egress/refusal.js";
import type { Echoes } from "./echoes.js";

const DECODERS = new Map<string, () => Transform>([
  ["gzip", createGunzip],
  ["x-gzip", createGunzip],
  ["deflate", createInflate],
  ["br", createBrotliDecompress],
]);
const MAX_CODINGS = 3;
/** These describe the encoded bytes. */
const OF_ENCODED = ["content-encoding", "content-length", "content-md5", "digest", "content-digest", "repr-digest"];

/** An answer as a guest gets it. Headers are alternating names and values. */
export interface Answer {
  statusMessage: string;
  headers: string[];
  body: Readable;
  /** Once the body has ended. */
  trailers(): string[];
}

export function unchanged(answer: IncomingMessage): Answer {
  return { statusMessage: answer.statusMessage ?? "", headers: endToEnd(answer), body: answer, trailers: () => [] };
}

/** Those of a guest's encodings that can be undone. */
export function acceptableEncodings(offered = ""): string {
  const known = offered.split(",").filter((item) => DECODERS.has(item.replace(/;.*/, "").trim().toLowerCase()));
  return known.join(",").trim() || "identity";
}

/** The body goes on decoded and with no length, which is not known until its end. */
export function scrubbed(answer: IncomingMessage, method: string | undefined, echoes: Echoes): Answer {
  const { statusCode = 0, headers } = answer;
  if (statusCode === 206) {
    throw new Refusal(502, "the server sent a part of a document, which cannot be checked for secrets. Ask for all.");
  }
  const isEmpty = method === "HEAD" || [101, 204, 304].includes(statusCode) || headers["content-length"] === "0";
  const codings = `${headers["content-encoding"] ?? ""},${headers["transfer-encoding"]?.replace(/chunked$/i, "") ?? ""}`
    .split(",")
    .map((name) => name.trim().toLowerCase())
    .filter((name) => name && name !== "identity");
  const dropped = codings.length > 0 ? OF_ENCODED : isEmpty ? [] : ["content-length"];
  const fromHead = (text: string) => echoes.fromHead(text);
  return {
    statusMessage: fromHead(answer.statusMessage ?? ""),
    headers: endToEnd(answer, "accept-ranges", "alt-svc", ...dropped).map(fromHead),
    body: isEmpty ? answer : scrubbedBody(answer, codings, echoes),
    trailers: () => answer.rawTrailers.map(fromHead),
  };
}

function scrubbedBody(answer: IncomingMessage, codings: string[], echoes: Echoes): Readable {
  const decoders = codings.flatMap((name) => DECODERS.get(name) ?? []).reverse();
  if (decoders.length < codings.length || decoders.length > MAX_CODINGS) {
    // The encoding is not named: those are the server's words, and could hold a value.
    throw new Refusal(
      502,
      "the answer's encoding cannot be checked for secrets. The server must use gzip, deflate, br or none.",
    );
  }
  const scrubber = echoes.fromStream();
  const body = new Transform({
    transform: (chunk, _encoding, done) => done(null, scrubber.push(chunk)),
    flush: (done) => done(null, scrubber.end()),
  });
  // A failure anywhere destroys `body`, where its reader learns of it.
  pipeline([answer, ...decoders.map((create) => create()), body], () => {});
  return body;
}
