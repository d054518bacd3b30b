import { useEffect, useRef, useState, useSyncExternalStore } from "react";
import type { Workspace } from "../../../src/sdk/index.js";
import { isRefused } from "../../server/refusal.js";
import { type Line, LogText } from "./log-text.js";

const drawMs = 150;
const retryMs = 2000;
/** How long the old text stays in view while a new stream catches up with it. */
const catchUpMs = 3000;

export interface Log {
  text: LogText;
  lines: Line[];
  /** The number of the first of `lines`. */
  first: number;
  ended: boolean;
  /** The server no longer has all of it. */
  truncated: boolean;
}

function onVisibility(listener: () => void) {
  document.addEventListener("visibilitychange", listener);
  return () => document.removeEventListener("visibilitychange", listener);
}

/** Follows a job's output, and again after a break. A hidden tab gives its connection back: a browser has only six. */
export function useLog(workspace: Workspace, id: string): { log: Log | undefined; error: Error | undefined } {
  const [log, setLog] = useState<Log>();
  const [error, setError] = useState<Error>();
  const shown = useRef({ bytes: -1, ended: false });
  const hidden = useSyncExternalStore(onVisibility, () => document.hidden);

  useEffect(() => {
    if (hidden || shown.current.ended) return;
    const left = new AbortController();
    const job = workspace.job(id);

    async function follow() {
      const text = new LogText();
      // The stream tells of a gap only at its end, which a service's never has.
      let truncated = !(await job.status()).outcome && (await job.log({ lines: 1 })).truncated;
      const began = Date.now();
      function draw(ended: boolean) {
        const isBehind = text.bytes < shown.current.bytes && Date.now() - began < catchUpMs;
        if (left.signal.aborted || (!ended && (isBehind || text.bytes === shown.current.bytes))) return;
        shown.current = { bytes: text.bytes, ended };
        setLog({ text, lines: text.lines(), first: text.dropped + 1, ended, truncated });
        setError(undefined);
      }
      const timer = setInterval(() => draw(false), drawMs);
      try {
        const outcome = await job.watch(left.signal, { onOutput: (fd, data) => text.write(fd, data) });
        truncated = outcome?.truncated ?? truncated;
      } catch (failure) {
        // A job that never ran, or whose outcome was lost, ends its stream so.
        const { outcome } = await job.status();
        if (!outcome?.refusal && outcome?.ended_by !== "lost") throw failure;
      } finally {
        clearInterval(timer);
      }
      draw(true);
    }

    function attempt() {
      if (left.signal.aborted) return;
      follow().catch((failure) => {
        setError(failure);
        if (!isRefused(failure)) setTimeout(attempt, retryMs);
      });
    }
    attempt();
    return () => left.abort();
  }, [workspace, id, hidden]);

  return { log, error };
}
