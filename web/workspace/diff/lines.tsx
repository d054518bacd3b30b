import { memo, useMemo, useState } from "react";
import { Decoration, Diff, Hunk, type HunkData, markEdits, parseDiff, tokenize, type ViewType } from "react-diff-view";
import { textStart } from "../../../src/contract/cut.js";
import { count } from "../../../src/contract/wording.js";
import { Button } from "../../ui/button.js";
import { visible } from "../../ui/visible.js";

export const linesAtOnce = 1000;
const longestLine = 1000;

interface Props {
  /** What follows a file's `diff --git` line. */
  text: string;
  view: ViewType;
}

export const Lines = memo(function Lines({ text, view }: Props) {
  const [most, setMost] = useState(linesAtOnce);
  const { hunks, tokens, notes, left } = useMemo(() => parse(text, most), [text, most]);
  return (
    <>
      {hunks.length > 0 && (
        <Diff viewType={view} diffType="modify" hunks={hunks} tokens={tokens} optimizeSelection>
          {() =>
            hunks.flatMap((hunk) => [
              <Decoration key={hunk.content}>{hunk.content}</Decoration>,
              <Hunk key={`${hunk.content} lines`} hunk={hunk} />,
            ])
          }
        </Diff>
      )}
      {notes.length > 0 && <p className="diff-note">{notes.join(" ")}</p>}
      {left > 0 && (
        <p className="row diff-note">
          <Button onClick={() => setMost(most + linesAtOnce)}>Show more lines</Button>
          {count(left, "more line")}
        </p>
      )}
    </>
  );
});

function parse(text: string, most: number) {
  const start = text.indexOf("\n@@ ");
  const all =
    start < 0
      ? []
      : text
          .slice(start + 1)
          .replace(/\n$/, "")
          .split("\n");
  const lines = all.slice(0, most);
  // Where only some lines end in CR, that may be the very change.
  const crlf = lines.every((line) => /^[@\\]/.test(line) || line.endsWith("\r"));
  const shown = lines.map((line) => {
    const whole = crlf ? line.replace(/\r$/, "") : line;
    return visible(whole.length > longestLine ? `${textStart(whole, longestLine)}…` : whole);
  });
  const [, oldMode, newMode] = /\nold mode (\d+)\nnew mode (\d+)/.exec(text) ?? [];
  const notes = [
    oldMode && `The mode changed from ${oldMode} to ${newMode}.`,
    /\n(new file mode|deleted file mode|index \S+) 120000/.test(text) && "A symbolic link.",
    lines.some((line) => line.length > longestLine) && `Lines are cut at ${longestLine} characters.`,
  ];
  try {
    // The parser trips on some names and modes, and has no need of them.
    const [file] = parseDiff(["diff --git a/f b/f", "--- a/f", "+++ b/f", ...shown].join("\n"), {
      nearbySequences: "zip",
    });
    const { hunks = [], oldEndingNewLine, newEndingNewLine } = file ?? {};
    if (oldEndingNewLine !== newEndingNewLine) {
      notes.push(`The ${newEndingNewLine ? "old" : "new"} file has no newline at its end.`);
    }
    return { hunks, tokens: editsIn(hunks), notes: notes.filter(Boolean), left: all.length - lines.length };
  } catch {
    return { hunks: [], tokens: null, notes: ["The workspace's git wrote something that is no patch."], left: 0 };
  }
}

/** Marking words takes time by the square of a line's length, and memory by the highest line number. */
function editsIn(hunks: HunkData[]) {
  const changes = hunks.flatMap((hunk) => hunk.changes);
  const cheap =
    changes.length <= 300 &&
    changes.every(({ content }) => content.length <= 240) &&
    hunks.every(({ oldStart, newStart }) => Math.max(oldStart, newStart) <= 3000);
  return cheap ? tokenize(hunks, { enhancers: [markEdits(hunks, { type: "line" })] }) : null;
}
