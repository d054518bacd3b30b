import { textStart } from "../contract/cut.js";

/** Tells the caller how a call is going. Cheap enough to call for every piece of output. */
export type Progress = (message: string, progress?: number, total?: number) => void;

export interface ProgressEvent {
  progress: number;
  total?: number;
  message: string;
}

export type CallEnd = "Finished" | "Failed" | "Cancelled";

const gapMs = 250;
/** Clients give up on a call after 60 s or so, and many start that clock again at each notification. */
const repeatMs = 10_000;
/** Numbered steps, such as fork 7 of 20, all pass, up to this many in a call. */
const stepsPassed = 256;
const messageLength = 500;

/**
 * One call's events: its start, its reports and its end. The first report passes at once, then the latest at most
 * every 250 ms, and it is repeated through a silence.
 */
export class CallProgress {
  private latest: Parameters<Progress> = ["Working"];
  private sent = 0;
  private steps = 0;
  private state: "open" | "resting" | "due" | "stopped" = "open";
  private timer = setTimeout(() => this.flush(), repeatMs);

  constructor(private readonly send: (event: ProgressEvent, end?: CallEnd) => void) {
    send({ progress: 0, message: "Started" });
  }

  readonly report: Progress = (...report) => {
    if (this.state === "stopped") return;
    this.latest = report;
    if (this.state === "open" || (report[1] !== undefined && this.steps++ < stepsPassed)) this.flush();
    else this.state = "due";
  };

  end(message: CallEnd): void {
    if (this.state === "stopped") return;
    if (this.state === "due") this.flush();
    this.state = "stopped";
    clearTimeout(this.timer);
    this.send({ progress: Math.floor(this.sent) + 1, message }, message);
  }

  private flush(): void {
    const [message, progress, total] = this.latest;
    // The protocol wants a greater number each time: reports with none are counted, and a repeat is nudged up.
    this.sent = progress === undefined ? this.sent + 1 : Math.max(progress, this.sent + 0.001);
    this.send({
      progress: this.sent,
      ...(total !== undefined && { total }),
      message: textStart(message, messageLength),
    });

    this.state = "resting";
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      if (this.state === "due") return this.flush();
      this.state = "open";
      this.timer = setTimeout(() => this.flush(), repeatMs - gapMs);
    }, gapMs);
  }
}
