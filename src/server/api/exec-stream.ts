import { headers } from "../../contract/headers.js";
import type { ExecEvent } from "../../contract/jobs.js";
import { limits } from "../../contract/limits.js";
import type { Jobs } from "../../core/jobs/jobs.js";
import type { JobRow } from "../../core/store/schema.js";
import type { Settings } from "../settings/settings.js";

async function* events(jobs: Jobs, job: JobRow, waking: boolean, signal: AbortSignal): AsyncGenerator<ExecEvent> {
  const exec_id = job.id;
  // Asked for first: by the end of the output, a delete may have taken the job's row.
  const ending = jobs.outcome(exec_id);
  if (waking) yield { ev: "exec.waiting", exec_id, reason: "resuming" };
  let seq = 0;
  let gaps = false;
  for await (const piece of jobs.output(job, signal, ending)) {
    if (piece === "gap") gaps = true;
    else yield { ev: "exec.out", exec_id, fd: piece.fd, seq: seq++, data_b64: piece.data.toString("base64") };
  }
  if (signal.aborted) return;
  const outcome = await ending;
  yield { ev: "exec.end", exec_id, ...outcome, truncated: outcome.truncated || (gaps && !outcome.refusal) };
}

/** A job as NDJSON. Nothing is read from its log before the client has taken what came before. */
export function execStream(jobs: Jobs, job: JobRow, settings: Settings, waking: boolean): Response {
  const left = new AbortController();
  const source = events(jobs, job, waking, left.signal);
  const line = (event: ExecEvent) => Buffer.from(`${JSON.stringify(event)}\n`);
  // The supervisor ends a job at its timeout. Should even that hang, say UNKNOWN before the client gives up.
  const deadlineFrom = (start: number) => start + (job.timeout_ms || Number.POSITIVE_INFINITY) + settings.execGraceMs;
  let deadline = deadlineFrom(job.queued ? Number.POSITIVE_INFINITY : job.started_at_ms);
  if (job.queued) {
    void jobs.launched(job.id).then(() => {
      deadline = deadlineFrom(Date.now());
    });
  }
  let timer: NodeJS.Timeout | undefined;
  let waitingSince = Number.POSITIVE_INFINITY;
  let nextSeq = 0;
  const stop = () => {
    clearInterval(timer);
    left.abort();
  };

  const body = new ReadableStream<Uint8Array>({
    start(stream) {
      const tickMs = Math.min(settings.keepAliveMs, settings.execGraceMs);
      timer = setInterval(() => {
        if (waitingSince > Date.now()) return;
        if (Date.now() + tickMs <= Math.max(deadline, waitingSince + 2 * tickMs)) {
          return stream.enqueue(line({ ev: "exec.keepalive", exec_id: job.id }));
        }
        stop();
        const data_b64 = btoa("coppice: UNKNOWN: the command is past its timeout, and its end was not seen\n");
        const overdue = { exit_code: null, signal: null, truncated: true, timed_out: true, ended_by: "lost" } as const;
        stream.enqueue(line({ ev: "exec.out", exec_id: job.id, fd: 2, seq: nextSeq, data_b64 }));
        stream.enqueue(
          line({ ev: "exec.end", exec_id: job.id, duration_ms: Date.now() - job.started_at_ms, ...overdue }),
        );
        stream.close();
      }, tickMs);
    },
    async pull(stream) {
      waitingSince = Date.now();
      const { done, value } = await source.next().catch((error) => {
        stop();
        throw error;
      });
      waitingSince = Number.POSITIVE_INFINITY;
      if (done || left.signal.aborted) return;
      stream.enqueue(line(value));
      if (value.ev === "exec.out") nextSeq = value.seq + 1;
      if (value.ev !== "exec.end") return;
      clearInterval(timer);
      stream.close();
    },
    cancel: stop,
  });

  return new Response(body, {
    headers: {
      "content-type": "application/x-ndjson",
      "cache-control": "no-cache",
      "x-accel-buffering": "no",
      [headers.execId]: job.id,
      [headers.timeoutMs]: String((!job.queued && job.timeout_ms) || limits.timeoutMs),
      [headers.graceMs]: String(settings.execGraceMs),
    },
  });
}
