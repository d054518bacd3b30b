import { Refusal } from "../contract/errors.js";
import type { TaskEvent, TaskProgress } from "../contract/images.js";
import { chunksOf } from "./chunks.js";
import type { FollowOptions } from "./job.js";
import { Interrupted, type Reply } from "./transport.js";

export interface TaskOptions extends FollowOptions {
  onProgress?: ((progress: TaskProgress) => void) | undefined;
}

/** The result at the end of a long request's stream. `unknown` says what may have come of it, should that not arrive. */
export async function resultOf<Result>(stream: Reply, { signal, onProgress, onOutput }: TaskOptions, unknown: string) {
  const brokeOff = (cause?: unknown) => new Interrupted(`The connection to Coppice broke. ${unknown}`, { cause });
  const decoder = new TextDecoder();
  let rest = "";
  for await (const chunk of chunksOf(stream, signal, brokeOff)) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split("\n");
    rest = lines.pop() ?? "";
    for (const event of lines.map((line) => JSON.parse(line) as TaskEvent<Result>)) {
      if (event.ev === "task.end") return event.result as Result;
      if (event.ev === "task.refused") throw new Refusal(event.status, event.refusal);
      if (event.ev === "task.progress") onProgress?.(event);
      if (event.ev === "task.out")
        await onOutput?.(
          event.fd,
          Uint8Array.from(atob(event.data_b64), (byte) => byte.charCodeAt(0)),
        );
    }
  }
  throw brokeOff();
}
