import { textStart } from "../contract/cut.js";
import { oneLine } from "./text.js";

const frames = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const frameMs = 100;
/** Work that ends sooner shows nothing, so that quick commands do not flicker. */
const quietMs = 300;

interface Task {
  label: string;
  since: number;
}

/** One line on a terminal that says what the command is waiting for. Anywhere else it writes nothing. */
export class Progress {
  private tasks: Task[] = [];
  private timer: NodeJS.Timeout | undefined;
  private drawn = false;

  constructor(
    private readonly terminal: Pick<NodeJS.WriteStream, "write" | "columns">,
    private readonly enabled: boolean,
  ) {}

  /** Shows `label` while `work` runs, or the latest that it gave to `update`. The innermost work is the one shown. */
  async during<Result>(label: string, work: (update: (label: string) => void) => Promise<Result>): Promise<Result> {
    const task = { label, since: performance.now() };
    this.tasks.push(task);
    if (this.enabled) this.timer ??= setInterval(() => this.draw(), frameMs).unref();
    try {
      return await work((next) => {
        task.label = next;
      });
    } finally {
      this.tasks = this.tasks.filter((other) => other !== task);
      if (this.tasks.length === 0) this.stop();
    }
  }

  /** Takes the line away for the work now in hand, because other output is about to follow. */
  stop(): void {
    clearInterval(this.timer);
    this.timer = undefined;
    if (this.drawn) this.terminal.write("\r\x1b[K");
    this.drawn = false;
  }

  private draw(): void {
    const task = this.tasks.at(-1);
    const elapsed = performance.now() - (this.tasks[0]?.since ?? 0);
    if (!task || elapsed < quietMs) return;
    const frame = frames[Math.floor(elapsed / frameMs) % frames.length];
    const line = `${frame} ${oneLine(task.label)}${elapsed < 2000 ? "" : ` (${Math.floor(elapsed / 1000)} s)`}`;
    // A line that wraps cannot be redrawn.
    this.terminal.write(`\r\x1b[K${textStart(line, (this.terminal.columns || 80) - 1)}`);
    this.drawn = true;
  }
}
