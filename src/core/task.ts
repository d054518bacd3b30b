import type { TaskProgress } from "../contract/images.js";

/** What long work has of the client that asked for it. */
export interface Task {
  /** Aborts when the client has gone. */
  signal: AbortSignal;
  progress(progress: TaskProgress): void;
  output(fd: 1 | 2, data: Buffer): void;
}
