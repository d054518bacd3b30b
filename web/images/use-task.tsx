import { useEffect, useRef, useState } from "react";
import { textEnd } from "../../src/contract/cut.js";
import type { TaskOptions, TaskProgress } from "../../src/sdk/index.js";
import { onDemand } from "../ui/on-demand.js";

const Progress = onDemand(async () => (await import("./progress.js")).Progress);

const keptCharacters = 8000;

/** Long work in a dialog, which renders `progress`. The work's signal aborts when the dialog closes. */
export function useTask() {
  const [state, setState] = useState<{ step: TaskProgress; output: string }>();
  const current = useRef<AbortController>(null);
  useEffect(() => () => current.current?.abort(), []);

  function run<Result>(message: string, work: (task: TaskOptions & { signal: AbortSignal }) => Promise<Result>) {
    current.current = new AbortController();
    const decoder = new TextDecoder();
    setState({ step: { message }, output: "" });
    return work({
      signal: current.current.signal,
      onProgress: (step) => setState({ step, output: "" }),
      onOutput(_fd, data) {
        const more = decoder.decode(data, { stream: true });
        setState((old) => old && { ...old, output: textEnd(old.output + more, keptCharacters) });
      },
    }).finally(() => setState(undefined));
  }
  return { run, progress: state && <Progress {...state} /> };
}
