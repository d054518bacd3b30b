import type { FileChange } from "./comparison.js";

export function Counts({ added, removed }: Pick<FileChange, "added" | "removed">) {
  if (added === null || removed === null) return <span className="counts muted">binary</span>;
  return (
    <span className="counts">
      {added > 0 && <span className="good">+{added.toLocaleString("en")}</span>}{" "}
      {removed > 0 && <span className="bad">−{removed.toLocaleString("en")}</span>}
    </span>
  );
}

const tones = { added: "good", deleted: "bad", modified: "warn", renamed: "info" };

export function StatusMark({ status }: Pick<FileChange, "status">) {
  return (
    <span className={`status-mark ${tones[status]}`} role="img" aria-label={status} title={status}>
      {status[0]?.toUpperCase()}
    </span>
  );
}
