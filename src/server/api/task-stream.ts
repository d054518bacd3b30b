import type { TaskEvent } from "../../contract/images.js";
import type { Task } from "../../core/task.js";
import { reported } from "../refusals.js";
import type { Services } from "../services.js";
import { eventStream } from "./event-stream.js";

/** Long work as NDJSON. The status is sent before it is known, so a refusal is the last line. */
export function taskStream<Result>(
  { settings, log }: Pick<Services, "settings" | "log">,
  work: (task: Task) => Promise<Result>,
): Response {
  return eventStream<TaskEvent<Result>>(
    async (send, signal) => {
      try {
        const result = await work({
          signal,
          progress: (progress) => send({ ev: "task.progress", ...progress }),
          output: (fd, data) => send({ ev: "task.out", fd, data_b64: data.toString("base64") }),
        });
        return { ev: "task.end", result };
      } catch (error) {
        if (signal.aborted && (error as Error).name === "AbortError") return { ev: "task.keepalive" };
        const { status, body } = reported(error, log);
        return { ev: "task.refused", status, refusal: body };
      }
    },
    { ev: "task.keepalive" },
    settings,
  );
}
