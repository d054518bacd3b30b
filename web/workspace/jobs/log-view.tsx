import "./log.css";
import type { Virtualizer } from "@tanstack/react-virtual";
import { ArrowDownToLine, ChevronDown, ChevronUp, Download } from "lucide-react";
import { type UIEvent, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { size } from "../../../src/contract/wording.js";
import type { Workspace } from "../../../src/sdk/index.js";
import { Button } from "../../ui/button.js";
import { Empty, Loading, Notice, Problem } from "../../ui/states.js";
import { useUrlState } from "../../ui/url-state.js";
import { save } from "../save.js";
import { Lines, lineHeight } from "../text/lines.js";
import { LogLine } from "./log-line.js";
import { type Log, useLog } from "./use-log.js";

const figure = (amount: number) => amount.toLocaleString("en");
const isAtEnd = ({ scrollHeight, scrollTop, clientHeight }: HTMLElement) => scrollHeight - scrollTop - clientHeight < 4;

/** A job's output. Give it the job's id as its `key`. */
export function LogView({ workspace, id }: { workspace: Workspace; id: string }) {
  const { log, error } = useLog(workspace, id);
  return (
    <section className="card fill" aria-label="Log">
      {log ? <Opened log={log} id={id} /> : error ? <Problem error={error} /> : <Loading />}
    </section>
  );
}

function Opened({ log, id }: { log: Log; id: string }) {
  const { lines, first, text } = log;
  const [query, setQuery] = useUrlState("q");
  const [line, setLine] = useUrlState("line");
  const [following, setFollowing] = useState(!line && !query);
  const list = useRef<Virtualizer<HTMLDivElement, Element>>(null);
  const lastTop = useRef(0);

  const sought = useMemo(
    () => (query ? new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : undefined),
    [query],
  );
  const matches = useMemo(
    () => (sought ? lines.flatMap(({ text }, index) => (text.search(sought) < 0 ? [] : first + index)) : []),
    [lines, first, sought],
  );
  const current = Number(line) || matches[0] || 0;
  const place = matches.indexOf(current) + 1;
  const isThere = current >= first && current < first + lines.length;

  // biome-ignore lint/correctness/useExhaustiveDependencies: it moves for a new line or search, and not for new output
  useEffect(() => {
    const scroller = list.current?.scrollElement;
    if (!isThere || !scroller) return;
    scroller.scrollTop = (current - first) * lineHeight - scroller.clientHeight / 2;
    lastTop.current = scroller.scrollTop;
    setFollowing(log.ended && isAtEnd(scroller));
    const reveal = () =>
      scroller.querySelector("[aria-current] mark")?.scrollIntoView({ block: "nearest", inline: "nearest" });
    const timer = setTimeout(reveal, 100);
    return () => clearTimeout(timer);
  }, [current, isThere, query]);

  useLayoutEffect(() => {
    const scroller = list.current?.scrollElement;
    if (following && scroller && lines.length > 0) scroller.scrollTop = scroller.scrollHeight;
  }, [following, lines]);

  function onScroll({ currentTarget: scroller }: UIEvent<HTMLElement>) {
    const moved = scroller.scrollTop - lastTop.current;
    lastTop.current = scroller.scrollTop;
    if (moved > 0 && isAtEnd(scroller)) setFollowing(true);
    if (moved < 0 && !isAtEnd(scroller)) setFollowing(false);
  }

  function step(back: boolean) {
    const next = back
      ? (matches.findLast((number) => number < current) ?? matches.at(-1))
      : (matches.find((number) => number > current) ?? matches[0]);
    if (next) setLine(String(next));
  }

  return (
    <>
      <header>
        <div className="row log-search">
          <input
            type="search"
            aria-label="Search the log"
            placeholder="Search the log"
            defaultValue={query}
            onChange={({ target }) => {
              setLine("");
              setQuery(target.value);
            }}
            onKeyDown={({ key, shiftKey }) => key === "Enter" && step(shiftKey)}
          />
          {query && (
            <>
              <Button look="quiet" icon={ChevronUp} label="Previous match" onClick={() => step(true)} />
              <Button look="quiet" icon={ChevronDown} label="Next match" onClick={() => step(false)} />
              <output className="muted">
                {matches.length ? `${place ? figure(place) : "–"} of ${figure(matches.length)}` : "No match"}
              </output>
            </>
          )}
        </div>
        <span className="muted not-on-phone">
          {figure(first - 1 + lines.length)} {lines.length === 1 ? "line" : "lines"}
        </span>
        {!following && (
          <Button icon={ArrowDownToLine} onClick={() => setFollowing(true)}>
            {log.ended ? "To the end" : "Follow"}
          </Button>
        )}
        {text.bytes > 0 && (
          <Button
            look="quiet"
            icon={Download}
            label="Download"
            onClick={() => save(`${id}.log`, text.pieces as BlobPart[])}
          />
        )}
      </header>
      {log.truncated && lines.length > 0 && (
        <Notice tone="warn">
          This log was capped: the server kept its start and its end, and not what lay between.
        </Notice>
      )}
      {first > 1 && (
        <Notice>
          The first {figure(first - 1)} lines are not shown or searched here.{" "}
          {text.droppedBytes > 0
            ? `The download lacks the first ${size(text.droppedBytes)}.`
            : "The download has them."}
        </Notice>
      )}
      {lines.length > 0 ? (
        <Lines label="Lines" count={lines.length} ref={list} {...{ first, current, onScroll }}>
          {(index) => lines[index] && <LogLine line={lines[index]} sought={sought} />}
        </Lines>
      ) : log.truncated ? (
        <Empty title="The log is no longer kept">Logs are deleted some days after their job's end.</Empty>
      ) : (
        <Empty title={log.ended ? "It printed nothing" : "No output yet"} />
      )}
    </>
  );
}
