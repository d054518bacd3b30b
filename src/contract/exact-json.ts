// A JavaScript number rounds an id such as 7205759403792793607, and the MCP library reads and writes JSON by itself.
// So, between reading and writing, such a number is a stand-in: a string of this process's random mark and its digits.
import { isInteger, isSafeNumber, parse } from "lossless-json";

const mark = `number-${crypto.getRandomValues(new Uint32Array(3)).join("-")}:`;
const standIns = new RegExp(String.raw`"${mark}([-+.\deE]+)"`, "g");
/** Sixteen digits, or an exponent of three. It spares nearly every text the slower parser. */
const suspect = /(?:^|[:,[])\s*-?(?:[\d.]{16}|[\d.]{1,16}[eE][+-]?\d{3})/;

export const mayRound = (json: string) => suspect.test(json);
export const hasStandIn = (json: string) => json.includes(mark);

/** Like `JSON.parse`, but each number that it would change becomes a stand-in. */
export function parseExact(json: string): unknown {
  if (!mayRound(json)) return JSON.parse(json);
  return parse(json, null, {
    parseNumber: (digits) => (isSafeNumber(digits) ? Number(digits) : mark + digits),
    onDuplicateKey: ({ newValue }) => newValue,
  });
}

/** The JSON, with each stand-in a number again. */
export const withDigits = (json: string) => (hasStandIn(json) ? json.replace(standIns, "$1") : json);

export const stringifyExact = (value: unknown, indent?: number) =>
  withDigits(JSON.stringify(value, null, indent) ?? "");

/** The digits that a value stands in for, if it does. */
export function digitsOf(value: unknown): string | undefined {
  return typeof value === "string" && value.startsWith(mark) ? value.slice(mark.length) : undefined;
}

/** For a value that Coppice or a library has to compute with. */
export const rounded = <Value>(value: Value): Value => JSON.parse(stringifyExact(value));

/** A copy with a stand-in for each `bigint`. */
export function fromBigInts<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value, (_, each) => (typeof each === "bigint" ? mark + each : each)));
}

/** With a `bigint` for each whole stand-in, unless its key is `inexact`, and the nearest number for any other. */
export function toBigInts<Value>(value: Value, inexact?: RegExp): Value {
  const json = JSON.stringify(value);
  if (json === undefined || !hasStandIn(json)) return value;
  return JSON.parse(json, (key, each) => {
    const digits = digitsOf(each);
    if (digits === undefined) return each;
    return isInteger(digits) && !inexact?.test(key) ? BigInt(digits) : Number(digits);
  });
}
