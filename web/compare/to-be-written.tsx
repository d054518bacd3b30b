import { Changes, Totals } from "../workspace/diff/changes.js";
import { useDiff } from "../workspace/diff/comparison.js";
import { Counts, StatusMark } from "../workspace/diff/marks.js";

const listedFiles = 100;

/** The files that a pull brings, read now. A fork's include what it has from its ancestors. */
export function ToBeWritten({ id }: { id: string }) {
  return (
    <Changes query={useDiff({ id, base: { since: "push" }, version: 0 })}>
      {(diff) => (
        <>
          <p className="row">
            <Totals diff={diff} />
          </p>
          {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
          <ul className="the-rest" aria-label="Files that a pull brings" tabIndex={0}>
            {diff.changes.slice(0, listedFiles).map((file) => (
              <li key={file.path} className="row">
                <StatusMark status={file.status} />
                <code className="clip grow">{file.path}</code>
                <Counts {...file} />
              </li>
            ))}
            {diff.files > listedFiles && <li className="muted">and {diff.files - listedFiles} more</li>}
          </ul>
        </>
      )}
    </Changes>
  );
}
