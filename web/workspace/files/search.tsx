import { useEffect, useRef } from "react";
import { Link, useLocation } from "wouter";
import { count } from "../../../src/contract/wording.js";
import type { FileInfo, SearchOptions, Workspace } from "../../../src/sdk/index.js";
import { Empty, Loaded, Notice } from "../../ui/states.js";
import { useUrlState } from "../../ui/url-state.js";
import { VirtualList } from "../../ui/virtual-list.js";
import { visible } from "../../ui/visible.js";
import { childOf, hrefOf, useLook } from "./look.js";

const mostResults = 2000;

const ways: Record<string, { title: string; options(text: string): SearchOptions }> = {
  text: { title: "Text", options: (pattern) => ({ pattern, literal: true, ignoreCase: true }) },
  regex: { title: "Regex", options: (pattern) => ({ pattern }) },
  name: { title: "Name", options: (text) => ({ glob: /[*?{[]/.test(text) ? text : `**/*${text}*`, ignoreCase: true }) },
};

export function SearchForm({ path }: { path: string }) {
  const [, navigate] = useLocation();
  const [[text], [by]] = [useUrlState("q"), useUrlState("by", "text")];
  // The field follows the URL in place: a new one would lose the focus.
  const field = useRef<HTMLInputElement>(null);
  // biome-ignore lint/correctness/useExhaustiveDependencies: what was typed for one directory does not pass to the next
  useEffect(() => {
    if (field.current) field.current.value = text;
  }, [path, text]);
  return (
    <form
      className="row file-search"
      onSubmit={(event) => {
        event.preventDefault();
        const fields = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
        navigate(hrefOf(path, fields));
      }}
    >
      <input className="grow" type="search" name="q" ref={field} aria-label="Search here" placeholder="Search here" />
      <select name="by" aria-label="Search by" value={by} onChange={({ target }) => target.form?.requestSubmit()}>
        {Object.entries(ways).map(([value, { title }]) => (
          <option key={value} value={value}>
            {title}
          </option>
        ))}
      </select>
    </form>
  );
}

export function SearchResults({ workspace, within, text }: { workspace: Workspace; within: FileInfo; text: string }) {
  const [by] = useUrlState("by", "text");
  const { path } = within;
  const query = useLook(workspace, ["search", path, by, text], () =>
    workspace.files.search({ path, limit: mostResults, ...ways[Object.hasOwn(ways, by) ? by : "text"]?.options(text) }),
  );
  const shorten = (found: string) =>
    found.slice(within.type === "directory" ? childOf(path, "").length : path.lastIndexOf("/") + 1);
  return (
    <Loaded query={query}>
      {({ results, total, complete, problems }) => (
        <>
          {problems && <Notice tone="warn">The search is incomplete. {problems}</Notice>}
          {results.length === 0 ? (
            <Empty title={complete ? "Nothing matches" : "Nothing was found so far"}>
              What git ignores is left out, unless you search from inside it.
            </Empty>
          ) : (
            <>
              <VirtualList label="Results" className="file-list" count={results.length} rowHeight={32}>
                {(index) => {
                  const { path = "", line, text } = results[index] ?? {};
                  return (
                    <Link className="row file-row" href={hrefOf(path, line ? { line: String(line) } : {})}>
                      <span className={line ? "clip file-place muted" : "clip"}>
                        {visible(shorten(path))}
                        {line && `:${line}`}
                      </span>
                      <code className="clip">{text && visible(text)}</code>
                    </Link>
                  );
                }}
              </VirtualList>
              <p className="row file-foot">
                {(complete || problems) && results.length === total
                  ? count(total, "result")
                  : `The first ${results.length} of ${complete ? "" : "over "}${total} results. Narrow the search.`}
              </p>
            </>
          )}
        </>
      )}
    </Loaded>
  );
}
