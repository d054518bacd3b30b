/** Tells the caller how a call is going. Cheap enough to call for every piece of output. */
export type Progress = (message: string, progress?: number, total?: number) => void;

export interface ProgressEvent {
  progress: number;
  total?: number;
  message: string;
}

const gapMs = 250;
/** Clients give up on a call after 60 s or so, and many start that clock again at each notification. */
const repeatMs = 10_000;

/** Passes on the first report at once, then the latest at most every 250 ms, and repeats it through a silence. */
export function throttleProgress(send: (event: ProgressEvent) => void): { report: Progress; stop(): void } {
  let latest: Parameters<Progress> = ["Working"];
  let sent = Number.NEGATIVE_INFINITY;
  let state: "open" | "resting" | "due" | "stopped" = "open";
  let timer = setTimeout(flush, repeatMs);

  function flush() {
    const [message, progress, total] = latest;
    // The protocol wants a greater number each time: reports with none are counted, and a repeat is nudged up.
    sent = progress === undefined ? Math.max(sent, 0) + 1 : Math.max(progress, sent + 0.001);
    send({ progress: sent, ...(total !== undefined && { total }), message });

    state = "resting";
    clearTimeout(timer);
    timer = setTimeout(() => {
      if (state === "due") return flush();
      state = "open";
      timer = setTimeout(flush, repeatMs - gapMs);
    }, gapMs);
  }

  return {
    report(...report) {
      latest = report;
      if (state === "open") flush();
      else if (state === "resting") state = "due";
    },
    stop() {
      state = "stopped";
      clearTimeout(timer);
    },
  };
}
