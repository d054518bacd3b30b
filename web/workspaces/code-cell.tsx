import { Link } from "wouter";
import { describeCode, describeLines, describeUnpulled } from "../../src/contract/code-wording.js";
import type { WorkspaceOverview } from "../../src/sdk/index.js";

/** A workspace's project and lines changed, and whether that work has come home. */
export function CodeCell({ workspace: { id, name, code } }: { workspace: WorkspaceOverview }) {
  if (!code) return <span className="code-cell muted">–</span>;
  const unpulled = describeUnpulled(code);
  return (
    <Link
      href={`/workspaces/${id}/diff`}
      className="row code-cell"
      aria-label={`Changes in ${name}: ${describeCode(code)}`}
      title={[describeCode(code), unpulled].filter(Boolean).join("\n")}
    >
      <span className="clip muted">{code.project}</span>
      {(code.files > 0 || !code.current) && (
        <span className="muted lines">
          {!code.current && "~"}
          {describeLines(code)}
        </span>
      )}
      {unpulled && <span className="badge warn">Not pulled</span>}
    </Link>
  );
}
