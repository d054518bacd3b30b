import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { ChevronRight } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { ViewType } from "react-diff-view";
import { count, size } from "../../../src/contract/wording.js";
import { Button } from "../../ui/button.js";
import { Loaded } from "../../ui/states.js";
import { visible } from "../../ui/visible.js";
import { type Comparison, type FileChange, unpolled } from "./comparison.js";
import { Lines, linesAtOnce } from "./lines.js";
import { Counts, StatusMark } from "./marks.js";
import { mostPatchBytes, readSections, type Section } from "./patch.js";

interface Props {
  comparison: Comparison;
  files: FileChange[];
  /** How many files the whole diff has. */
  total: number;
  view: ViewType;
}

type OneFile = Omit<Props, "files"> & { file: FileChange };

const filesAtOnce = 30;
/** A file with more changed lines, such as a lock file, waits for a click. */
const mostUnasked = 400;

const linesOf = ({ added, removed }: FileChange) => (added ?? 0) + (removed ?? 0);
const isLarge = (file: FileChange) => linesOf(file) > mostUnasked;

/** The files' changes, a page at a time. */
export function Patches({ files, ...rest }: Props) {
  const [most, setMost] = useState(1);
  const pages = pagesOf(files).slice(0, most);
  const left = files.length - pages.flat().length;
  return (
    <div className="patches">
      {pages.map((page, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a page is its place
        <PatchPage key={index} files={page} {...rest} />
      ))}
      {left > 0 && (
        <p className="row diff-note">
          <Button onClick={() => setMost(most + 1)}>Show more files</Button>
          {count(left, "more file")}
        </p>
      )}
    </div>
  );
}

/** One file, however large. */
export function Patch(props: OneFile) {
  return (
    <div className="patches">
      <FileBox file={props.file}>
        <Alone {...props} />
      </FileBox>
    </div>
  );
}

function pagesOf(files: FileChange[]): FileChange[][] {
  const pages: FileChange[][] = [];
  let lines = 0;
  for (const file of files) {
    const page = pages.at(-1);
    if (page && page.length < filesAtOnce && lines < linesAtOnce) page.push(file);
    else {
      pages.push([file]);
      lines = 0;
    }
    if (!isLarge(file)) lines += linesOf(file);
  }
  return pages;
}

function useSections({ comparison, files, total }: Omit<Props, "view">) {
  return useQuery({
    queryKey: ["diff", comparison.id, "patch", comparison, files],
    queryFn: ({ signal }) => readSections(comparison, files, files.length === total, signal),
    placeholderData: keepPreviousData,
    ...unpolled,
  });
}

function PatchPage({ files, ...rest }: Props) {
  const query = useSections({ ...rest, files: files.filter((file) => !isLarge(file)) });
  return (
    <Loaded query={query}>
      {(sections) =>
        files.map((file) => {
          const section = sections.get(file.path);
          return (
            <FileBox key={file.path} file={file}>
              {section && !section.cut ? (
                <Body {...{ file, section }} view={rest.view} />
              ) : (
                <Asked file={file} large={isLarge(file) || section !== undefined} {...rest} />
              )}
            </FileBox>
          );
        })
      }
    </Loaded>
  );
}

function Asked({ large, ...props }: OneFile & { large: boolean }) {
  const [asked, setAsked] = useState(false);
  if (asked) return <Alone {...props} />;
  return (
    <p className="row diff-note">
      <Button onClick={() => setAsked(true)}>Show the changes</Button>
      {large && "This is a large change."}
    </p>
  );
}

function Alone({ file, view, ...rest }: OneFile) {
  return (
    <Loaded query={useSections({ ...rest, files: [file] })}>
      {(sections) => {
        const section = sections.get(file.path);
        if (section) return <Body {...{ file, section, view }} />;
        return <p className="diff-note">No changes came under this name. Refresh the diff.</p>;
      }}
    </Loaded>
  );
}

function Body({ file, section, view }: { file: FileChange; section: Section; view: ViewType }) {
  if (file.added === null) return <p className="diff-note">A binary file was {file.status}.</p>;
  const unchanged = linesOf(file) === 0 && file.status !== "modified";
  // A file that is all new, or all gone, has only one side.
  const sides = file.status === "added" || file.status === "deleted" ? "unified" : view;
  return (
    <>
      {unchanged && <p className="diff-note">{file.from ? "The content is the same." : "An empty file."}</p>}
      {section.parts.map((text, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: the old kind of file, and then the new
        <Lines key={index} text={text} view={sides} />
      ))}
      {section.cut && (
        <p className="diff-note">
          Only the first {size(mostPatchBytes)} were read. <code>coppice diff</code> gives all of it.
        </p>
      )}
    </>
  );
}

function FileBox({ file, children }: { file: FileChange; children: ReactNode }) {
  const name = visible(file.from ? `${file.from} → ${file.path}` : file.path);
  return (
    <details className="patch" open aria-label={name}>
      <summary className="row">
        <ChevronRight />
        <StatusMark status={file.status} />
        <code className="clip grow" title={name}>
          {name}
        </code>
        <Counts {...file} />
      </summary>
      {children}
    </details>
  );
}
