import Anser from "anser";
import type { CSSProperties, ReactNode } from "react";
import type { Line } from "./log-text.js";

/** A line in its colours, with what `sought` finds in it marked. */
export function LogLine({ line, sought }: { line: Line; sought: RegExp | undefined }) {
  const found = sought ? [...line.text.matchAll(sought)] : [];
  let end = 0;
  return Anser.ansiToJson(line.coded, { remove_empty: true }).map(({ content, fg, bg, decorations }) => {
    const start = end;
    end += content.length;
    const parts: ReactNode[] = [];
    let at = start;
    for (const { index, 0: match } of found) {
      const [from, to] = [Math.max(index, start), Math.min(index + match.length, end)];
      if (from >= to) continue;
      parts.push(line.text.slice(at, from), <mark key={from}>{line.text.slice(from, to)}</mark>);
      at = to;
    }
    const looks = [fg && "fg", bg && "bg", ...decorations].filter(Boolean).map((look) => `ansi-${look}`);
    const colours = { "--fg": fg && `rgb(${fg})`, "--bg": bg && `rgb(${bg})` } as CSSProperties;
    return (
      <span key={start} className={looks.join(" ") || undefined} style={colours}>
        {parts}
        {line.text.slice(at, end)}
      </span>
    );
  });
}
