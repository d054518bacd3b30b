// DNS messages (RFC 1035), as far as a server needs them that only ever answers with one IPv4 address.
import { addressBytes } from "./bytes.js";

const HEADER_BYTES = 12;
const MAX_NAME_BYTES = 255;
const [RESPONSE, OPCODE, RECURSION_DESIRED, RECURSION_AVAILABLE] = [0x8000, 0x7800, 0x0100, 0x0080];
const TYPE_A_CLASS_IN = 0x0001_0001;
/** AAAA, CNAME, SVCB and HTTPS. A stand-in has none, so clients go on to its IPv4 address. */
const OTHER_ADDRESS_TYPES = [28, 5, 64, 65];
/** Short, so that a change of policy soon shows in a client that caches. */
const TTL_SECONDS = 30;
const codes = { empty: 0, malformed: 1, failed: 2, unknown: 3, unsupported: 4 };

export type Answer = { address: string } | keyof typeof codes;

/** The reply to a guest's message, if it is due one. `find` is asked only for the IPv4 address of a plain name. */
export async function replyTo(query: Buffer, find: (name: string) => Promise<Answer>): Promise<Buffer | undefined> {
  if (query.length < HEADER_BYTES || query.readUInt16BE(2) & RESPONSE) return undefined;
  if (query.readUInt16BE(2) & OPCODE) return reply(query, "unsupported");
  const question = readQuestion(query);
  if (!question) return reply(query, "malformed");
  const { labels, bytes } = question;
  const kind = bytes.readUInt32BE(bytes.length - 4);
  // An empty answer says that the name has no such record, which for the others may not be true.
  if (kind !== TYPE_A_CLASS_IN)
    return reply(query, OTHER_ADDRESS_TYPES.includes(kind >>> 16) ? "empty" : "unsupported", bytes);
  if (labels.length === 0 || !labels.every((label) => /^[\w-]+$/.test(label))) return reply(query, "unknown", bytes);
  return reply(query, await find(labels.join(".").toLowerCase()), bytes);
}

function readQuestion(query: Buffer): { labels: string[]; bytes: Buffer } | undefined {
  if (query.readUInt16BE(4) !== 1) return undefined;
  const labels: string[] = [];
  let at = HEADER_BYTES;
  for (let length = query[at++]; length !== 0; length = query[at++]) {
    // Above 63 it is a pointer, and a first name has nothing to point to.
    if (length === undefined || length > 63 || at + length - HEADER_BYTES >= MAX_NAME_BYTES) return undefined;
    labels.push(query.toString("latin1", at, at + length));
    at += length;
  }
  return at + 4 <= query.length ? { labels, bytes: query.subarray(HEADER_BYTES, at + 4) } : undefined;
}

function reply(query: Buffer, answer: Answer, question?: Buffer): Buffer {
  const records = typeof answer === "string" ? [] : [addressRecord(answer.address)];
  const code = typeof answer === "string" ? codes[answer] : 0;
  const header = Buffer.alloc(HEADER_BYTES);
  query.copy(header, 0, 0, 2);
  header.writeUInt16BE(
    RESPONSE | RECURSION_AVAILABLE | (query.readUInt16BE(2) & (OPCODE | RECURSION_DESIRED)) | code,
    2,
  );
  header.writeUInt16BE(question ? 1 : 0, 4);
  header.writeUInt16BE(records.length, 6);
  return Buffer.concat([header, ...(question ? [question] : []), ...records]);
}

function addressRecord(address: string): Buffer {
  const record = Buffer.alloc(16);
  // Its name is a pointer to the question's.
  record.writeUInt16BE(0xc000 | HEADER_BYTES);
  record.writeUInt32BE(TYPE_A_CLASS_IN, 2);
  record.writeUInt32BE(TTL_SECONDS, 6);
  record.writeUInt16BE(4, 10);
  record.set(addressBytes(address), 12);
  return record;
}
