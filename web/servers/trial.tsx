import { useMutation } from "@tanstack/react-query";
import { count, duration } from "../../src/contract/wording.js";
import type { ServerTest } from "../../src/sdk/index.js";
import { Problem } from "../ui/states.js";

/** A test changes nothing, so no view is fetched again after it. */
export const useTrial = (test: () => Promise<ServerTest>) => useMutation({ mutationFn: test });

export function TrialResult({ trial: { data, error } }: { trial: ReturnType<typeof useTrial> }) {
  return (
    <div role="status" className="servers-trial">
      {error && <Problem error={error} />}
      {data?.ok && (
        <div className="good">
          <strong>
            Connected in {duration(data.latency_ms)}: {count(data.tool_count, "tool")}
          </strong>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
          <ul aria-label="Tools" className="mono" tabIndex={0}>
            {[...new Set(data.tools)].map((name) => (
              <li key={name} className="clip">
                {name}
              </li>
            ))}
          </ul>
        </div>
      )}
      {data?.ok === false && (
        <div className="bad">
          <strong>Failed{data.latency_ms > 0 && ` after ${duration(data.latency_ms)}`}</strong>
          <pre>{[data.error, data.detail].filter(Boolean).join("\n")}</pre>
        </div>
      )}
    </div>
  );
}
