import "./images.css";
import { useEffect, useRef } from "react";
import { size } from "../../src/contract/wording.js";
import type { TaskProgress } from "../../src/sdk/index.js";
import { visible } from "../ui/visible.js";
import { LogText } from "../workspace/jobs/log-text.js";

const linesShown = 5;

export function Progress({ step, output }: { step: TaskProgress; output: string }) {
  const { message, done_bytes = 0, total_bytes } = step;
  const element = useRef<HTMLDivElement>(null);
  // In a low window, it comes below the dialog's edge.
  useEffect(() => void element.current?.scrollIntoView({ block: "nearest" }), []);
  const log = new LogText();
  log.write(1, new TextEncoder().encode(output));
  const lines = log.lines().slice(-linesShown);
  return (
    <div className="task" ref={element}>
      <div className="row">
        <span className="grow clip" role="status">
          {visible(message)}
        </span>
        {total_bytes ? (
          <span className="muted">
            {size(done_bytes)} of {size(total_bytes)}
          </span>
        ) : null}
      </div>
      <progress aria-label="Progress" {...(total_bytes ? { value: done_bytes, max: total_bytes } : {})} />
      {lines.length > 0 && <pre>{lines.map(({ text }) => visible(text)).join("\n")}</pre>}
    </div>
  );
}
