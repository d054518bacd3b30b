// An export is a line that names the format, a line of JSON, a gzipped OCI layer, and a line with the digest of all that.

import { createHash } from "node:crypto";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { createGunzip, deflateRawSync, gzip } from "node:zlib";
import { z } from "zod";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { spellsFewValues } from "../../contract/json-values.js";
import { limits } from "../../contract/limits.js";
import { NetworkPolicy } from "../../contract/network.js";
import { ServiceRequest } from "../../contract/services.js";
import { Name } from "../../contract/workspaces.js";
import { longestTrail, statePattern } from "../code/trails.js";
import { Profile } from "../images/profile.js";

/** Format 2 adds `footing`. A workspace that has none is still written as format 1, which older releases read. */
const version = 2;
const firstLine = (format: number) => `coppice-export ${format}\n`;
const lastLine = (hex: string) => `sha256:${hex}\n`;
const lastLineBytes = lastLine("").length + 64;
const longestManifest = (limits.services + 1) * limits.bodyBytes;
const chunkSize = 128 * 1024;

const Manifest = z.object({
  name: Name,
  image_fingerprint: z.string().regex(/^[\w:.-]{1,200}$/),
  footing: z
    .object({
      image: z.string().max(500),
      image_layer: z
        .string()
        .regex(/^\w{1,64}$/)
        .nullable(),
      profile: Profile,
    })
    .optional(),
  network: NetworkPolicy.optional(),
  services: z
    .array(ServiceRequest)
    .max(limits.services)
    .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, "has a name twice"),
  trail: z.array(z.string().regex(statePattern)).max(longestTrail).optional(),
});
export type Manifest = z.infer<typeof Manifest>;

const damaged = (detail: string) => refusal("export_damaged", { detail });

export async function* wrap(manifest: Manifest, tar: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const head = Buffer.from(`${firstLine(manifest.footing ? 2 : 1)}${JSON.stringify(manifest)}\n`);
  const hash = createHash("sha256").update(head);
  yield head;
  // Each chunk is a gzip member of its own, so that no time goes on those that are compressed already.
  for await (const chunk of tar) {
    const member = await promisify(gzip)(chunk, { level: shrinks(chunk) ? 1 : 0, chunkSize });
    hash.update(member);
    yield member;
  }
  yield Buffer.from(lastLine(hash.digest("hex")));
}

function shrinks(chunk: Buffer): boolean {
  const sample = chunk.subarray(chunk.length / 2).subarray(0, 4096);
  return deflateRawSync(sample, { level: 1 }).length < 0.9 * sample.length;
}

/** Reads as far as the manifest. `tar` ends well only if the whole file is as it was written. */
export async function unwrap(file: AsyncIterator<Buffer>): Promise<{ manifest: Manifest; tar: AsyncIterable<Buffer> }> {
  const hash = createHash("sha256");
  let held: Buffer = Buffer.alloc(0);
  let isVerified = false;

  /** Empty if there is no line that short. */
  async function line(longest: number): Promise<string> {
    const pieces: Buffer[] = [];
    for (let size = held.length; !held.includes("\n"); size += held.length) {
      const next = size > longest ? undefined : await file.next();
      if (!next || next.done) return "";
      pieces.push(held);
      held = next.value;
    }
    const end = held.indexOf("\n") + 1;
    const whole = Buffer.concat([...pieces, held.subarray(0, end)]);
    held = held.subarray(end);
    hash.update(whole);
    return whole.toString();
  }

  async function* compressed(): AsyncGenerator<Buffer> {
    for (;;) {
      const ready = held.subarray(0, -lastLineBytes);
      held = held.subarray(ready.length);
      hash.update(ready);
      yield ready;
      const { done, value } = await file.next();
      if (done) break;
      held = Buffer.concat([held, value]);
    }
    if (!/^sha256:\w+\n$/.test(held.toString()))
      throw damaged("The file does not end with its digest: it was cut short.");
    isVerified = held.toString() === lastLine(hash.digest("hex"));
  }

  async function* tar(): AsyncGenerator<Buffer> {
    const gunzip = createGunzip({ chunkSize });
    // A failure destroys it, and so reaches its reader.
    pipeline(Readable.from(compressed(), { objectMode: false }), gunzip).catch(() => {});
    try {
      yield* gunzip;
    } catch (error) {
      if (!(error as NodeJS.ErrnoException).code?.startsWith("Z_")) throw error;
      throw damaged(`The file cannot be decompressed (${(error as Error).message}).`);
    }
    if (!isVerified) throw damaged("The file does not match its digest.");
  }

  checkFormat(await line(64));
  return { manifest: parseManifest(await line(longestManifest)), tar: tar() };
}

function checkFormat(line: string): void {
  if (line === firstLine(1) || line === firstLine(2)) return;
  const [, written, lineEnd] = /^coppice-export (\d{1,9})(\r?\n)$/.exec(line) ?? [];
  if (lineEnd === "\r\n") throw damaged("The file's line ends were converted, as if it were text.");
  if (!(Number(written) > version))
    throw refusal("not_an_export", { detail: "The file does not start as an export does." });
  throw refusal("export_too_new", { detail: `The file has format ${written}, and this server reads ${version}.` });
}

function parseManifest(line: string): Manifest {
  if (!spellsFewValues(line)) throw damaged(`The file's manifest holds over ${limits.jsonValues} values.`);
  try {
    return Manifest.parse(JSON.parse(line));
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const why = issue
      ? `is wrong at ${textStart(issue.path.join("."), 200)}: ${issue.message}`
      : "is cut short, or is no JSON";
    throw damaged(`The file's manifest ${why}.`);
  }
}
