import type { Writable } from "node:stream";
import { deserialize, serialize } from "node:v8";
import { Refusal, type RefusalBody, refusal } from "../../contract/errors.js";

/** The helper's descriptors. It closes the last three before it serves. */
export const fds = { requests: 0, answers: 1, hold: 3, root: 4, container: 5, node: 6 };

/** The helper acts on each of these between two turns of its event loop. */
export const signals = { hold: "SIGUSR2", end: "SIGTERM" } as const;

export interface Credentials {
  uid: number;
  gid: number;
  additionalGids: number[];
}

/** The helper gets this as an argument. Its first answer says that it is confined. */
export interface Setup extends Credentials {
  umask: number;
  /** How long one turn of the event loop, or one system call on its thread pool, may take. */
  stallSeconds: number;
}

/** A call, and then its input. Input that arrives after the call's answer is dropped. */
export type Request = { name: string; args: unknown } | { chunks: Buffer[] } | { end: "whole" | "cut" };

type Failure =
  { status: number; body: RefusalBody } | Pick<NodeJS.ErrnoException, "message" | "code" | "path" | "syscall">;

export type Answer = { result: unknown } | { failure: Failure };

/** Never rejects. */
export async function answerOf(work: () => unknown): Promise<Answer> {
  try {
    return { result: await work() };
  } catch (error) {
    return { failure: failureOf(error) };
  }
}

export function failureOf(error: unknown): Failure {
  if (error instanceof Refusal) return { status: error.status, body: error.body };
  const { message = String(error), code, path, syscall } = Object(error);
  return { message, ...(code && { code }), ...(path && { path }), ...(syscall && { syscall }) };
}

export function resultOf(answer: Answer): unknown {
  if ("result" in answer) return answer.result;
  const { failure } = answer;
  if ("body" in failure) throw new Refusal(failure.status, failure.body);
  throw Object.assign(new Error(failure.message), failure);
}

const headerBytes = 4;
const maxMessageBytes = 512 * 2 ** 20;

/**
 * Resolves once the message has left this process, or the channel has broken.
 * @throws at once, with nothing sent, for a value that is too large or cannot be cloned.
 */
export function send(channel: Writable, message: Request | Answer): Promise<void> {
  const body = serialize(message);
  if (body.length > maxMessageBytes) {
    const detail = `One call of the file server carries at most ${maxMessageBytes / 2 ** 20} MiB at once.`;
    throw refusal("workspace_unavailable", { detail, remedy: "Work on fewer or smaller files at a time." });
  }
  const header = Buffer.alloc(headerBytes);
  header.writeUInt32LE(body.length);
  return new Promise((resolve) => {
    channel.cork();
    channel.write(header);
    channel.write(body, () => resolve());
    channel.uncork();
  });
}

/** It reads on only when the next message is asked for. Half a message at the end is dropped. */
export async function* receive<Message>(channel: AsyncIterable<Buffer>): AsyncGenerator<Message, void> {
  let part = Buffer.alloc(headerBytes);
  let filled = 0;
  let isBody = false;
  for await (const data of channel) {
    for (let at = 0; at < data.length; ) {
      const copied = data.copy(part, filled, at);
      at += copied;
      filled += copied;
      if (filled < part.length) break;
      if (isBody) yield deserialize(part);
      const next: number = isBody ? headerBytes : part.readUInt32LE();
      if (next > maxMessageBytes) throw new Error("the file server's channel is garbled");
      [part, filled, isBody] = [Buffer.allocUnsafe(next), 0, !isBody];
    }
  }
}
