import { once } from "node:events";
import { z } from "zod";
import { ObjectId } from "../../contract/code-schemas.js";
import { refusal } from "../../contract/errors.js";
import { noRoom } from "../failures.js";
import { missingProgram } from "../images/missing-programs.js";
import type { Errand, Place } from "../jobs/errands.js";

export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export interface Question {
  script: string;
  args?: string[];
  env?: Record<string, string>;
  input?: Bytes | undefined;
}

const headBytes = 1024 * 1024;
const Refused = z.enum(["no_code", "no_repository", "invalid_pack"]);
export const nonsense = () =>
  refusal("git_failed", { detail: "Git in the workspace gave an answer that makes no sense." });

/** What a script said. It is a guest's word. */
export class Answer {
  constructor(
    private readonly lines: string[],
    /** Fails at its end if the script did. */
    readonly body: AsyncIterable<Buffer>,
  ) {}

  private all(key: string): string[] {
    return this.lines.filter((line) => line.startsWith(`${key} `)).map((line) => line.slice(key.length + 1));
  }

  word(key: string): string {
    const [word = ""] = this.all(key);
    if (/^\w{0,64}$/.test(word)) return word;
    throw nonsense();
  }

  id(key: string): string {
    if (ObjectId.safeParse(this.word(key)).success) return this.word(key);
    throw nonsense();
  }

  ids(key: string): string[] {
    if (this.all(key).every((id) => ObjectId.safeParse(id).success)) return this.all(key);
    throw nonsense();
  }

  count(key: string): number {
    if (/^\d{0,15}$/.test(this.word(key))) return Number(this.word(key));
    throw nonsense();
  }

  texts(key: string): string[] {
    return this.all(key).map((text) => Buffer.from(text, "base64").toString("utf8", 0, 1000).trim());
  }

  /** The whole body, unless it is longer than this. */
  async read(maxBytes: number): Promise<Buffer | undefined> {
    const chunks: Buffer[] = [];
    let room = maxBytes;
    for await (const chunk of this.body) {
      room -= chunk.length;
      if (room < 0) return undefined;
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }
}

/** Runs one of the scripts, and resolves once the lines before its body have come. */
export async function ask(place: Place, { script, args = [], env, input = [] }: Question): Promise<Answer> {
  const errand = await place.run({ argv: ["bash", "-c", script, "coppice", ...args], cwd: "/", env });
  let inputFailure: unknown;
  feed(errand, input).catch((error) => {
    inputFailure = error;
    errand.cancel();
  });
  const output = (async function* (): AsyncGenerator<Buffer> {
    yield* errand.stdout;
    const outcome = await errand.ended;
    if (outcome.exit_code !== 0)
      throw inputFailure ?? noRoom(outcome) ?? missingProgram("Push, pull and diff", outcome) ?? failure(outcome);
  })();

  let head = Buffer.from("\n");
  while (!head.includes("\n\n")) {
    const { done, value } = await output.next();
    if (done || head.length > headBytes) throw nonsense();
    head = Buffer.concat([head, value]);
  }
  const end = head.indexOf("\n\n");
  const body = (async function* () {
    yield head.subarray(end + 2);
    yield* output;
  })();
  const answer = new Answer(head.toString("latin1", 0, end).split("\n"), body);
  const refused = Refused.safeParse(answer.word("refused")).data;
  if (!refused) return answer;
  const [said = ""] = answer.texts("detail");
  throw diskFull(said) ?? refusal(refused, { detail: said });
}

async function feed({ stdin, ended }: Errand, input: Bytes): Promise<void> {
  const over = new AbortController();
  const stop = () => over.abort();
  ended.then(stop, stop);
  for await (const chunk of input) {
    if (!stdin.write(chunk)) await once(stdin, "drain", over).catch(() => {});
    if (over.signal.aborted) return;
  }
  stdin.end();
}

const diskFull = (said: string) =>
  /No space left on device|Disk quota exceeded|Out of diskspace/.test(said)
    ? refusal("workspace_disk_full", { detail: "The server's disk is full." })
    : undefined;

function failure({ stderr, ended_by }: Awaited<Errand["ended"]>) {
  if (ended_by === "pause") return refusal("workspace_stopping", { detail: "The workspace was paused meanwhile." });
  const detail = stderr.trim().slice(-2000) || "Git in the workspace ended without a word.";
  return diskFull(stderr) ?? refusal("git_failed", { detail });
}
