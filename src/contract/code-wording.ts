// How the CLI, the tools and the dashboard put a workspace's code to people.
import type { CodeSummary } from "./code-summary.js";
import { ago, count, someOf } from "./wording.js";

/** How long a list waits for stale figures to be read again. */
export const listWaitMs = 2000;

export const describeLines = ({ added, removed }: Pick<CodeSummary, "added" | "removed">) => `+${added} -${removed}`;

/** Such as "app, +40 -2, never pulled". */
export function describeCode(code: CodeSummary): string {
  const lines = code.files > 0 ? describeLines(code) : "no changes";
  const facts = [code.project, lines, code.unpulled && "never pulled"].filter(Boolean).join(", ");
  return code.current ? facts : `${facts} (as of ${ago(code.read_at_ms)})`;
}

/** Such as "3 changed files (+40 -2) and the branch spike". Empty when all was pulled. */
export function describeUnpulled(code: CodeSummary | null): string {
  if (!code?.unpulled) return "";
  const { files, refs } = code.unpulled;
  return [files > 0 && `${count(files, "changed file")} (${describeLines(code)})`, refs.length > 0 && someOf(refs, 5)]
    .filter(Boolean)
    .join(" and ");
}
