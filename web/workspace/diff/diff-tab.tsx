import { useEffect, useMemo, useState } from "react";
import type { Diff } from "../../../src/sdk/index.js";
import { useOverview } from "../../server/queries.js";
import { Segments } from "../../ui/field.js";
import { Empty, Notice } from "../../ui/states.js";
import { useUrlState } from "../../ui/url-state.js";
import type { TabProps } from "../tab.js";
import { Changes, Patch, Patches, Refresh, Totals } from "./changes.js";
import { type Comparison, useDiff } from "./comparison.js";
import { FileList } from "./file-list.js";

const views = { unified: "Unified", split: "Split" };

/** In the URL, a base is `push`, `fork` or a workspace's id. */
const baseOf = (named: string): Comparison["base"] =>
  named === "push" || named === "fork" ? { since: named } : named ? { against: named } : {};

export function DiffTab({ workspace: { id }, status, lineage }: TabProps) {
  const [base, setBase] = useUrlState("base");
  const comparison = { id, base: baseOf(base), version: status.log_seq };
  const query = useDiff(comparison);
  const [named, setView] = useUrlState("view", "unified");
  const view = named === "split" ? named : "unified";
  const others = useOverview().data?.filter((one) => one.id === base || (one.id !== id && one.state !== "archived"));
  const isFork = lineage.ancestors.length > 0;
  return (
    <>
      <div className="row wrap">
        <select
          className="diff-base"
          aria-label="Compare with"
          value={base === "push" ? "" : base}
          onChange={({ target }) => setBase(target.value)}
        >
          <option value="">Since the push</option>
          {(isFork || base === "fork") && <option value="fork">Since the fork</option>}
          {others?.map((one) => (
            <option key={one.id} value={one.id}>
              Against {one.name}
            </option>
          ))}
        </select>
        <span className="row grow diff-totals">
          {query.data && query.data.files > 0 && <Totals diff={query.data} />}
        </span>
        <Refresh id={id} busy={query.isFetching} />
        <Segments label="Layout" options={views} value={view} onChange={setView} />
      </div>
      <Changes query={query}>{(diff) => <Browser key={base} {...{ diff, comparison, view }} />}</Changes>
    </>
  );
}

function Browser({ diff, ...rest }: { diff: Diff; comparison: Comparison; view: keyof typeof views }) {
  const [text, setText] = useUrlState("q");
  const [path, setPath] = useUrlState("file");
  const files = useMemo(
    () => diff.changes.filter((file) => file.path.toLowerCase().includes(text.toLowerCase())),
    [diff, text],
  );
  const file = files.find((one) => one.path === path);
  // Each list of files costs a reading of the workspace, so it is not asked for at every key.
  const settled = useSettled(files);
  return (
    <>
      {diff.files > diff.changes.length && (
        <Notice tone="warn">
          Only the first {diff.changes.length} of {diff.files} files are listed. If they were generated, name them in{" "}
          <code>.gitignore</code>. To see them all, run <code>coppice diff</code>.
        </Notice>
      )}
      <div className="diff-browser">
        <div className="card fill">
          <input
            type="search"
            aria-label="Filter the files"
            placeholder="Filter the files"
            value={text}
            onChange={({ target }) => setText(target.value)}
          />
          <FileList files={files} chosen={file?.path ?? ""} onChoose={setPath} />
        </div>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
        <section key={file?.path} className="card" aria-label="Changes" tabIndex={0}>
          {file ? (
            <Patch file={file} total={diff.files} {...rest} />
          ) : files.length > 0 ? (
            <Patches files={settled} total={diff.files} {...rest} />
          ) : (
            <Empty title="No changed file matches" />
          )}
        </section>
      </div>
    </>
  );
}

function useSettled<Value>(value: Value): Value {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(setSettled, 250, value);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}
