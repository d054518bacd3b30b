import type { Virtualizer } from "@tanstack/react-virtual";
import { useEffect, useRef, useState } from "react";
import { Link, useLocation } from "wouter";
import { Refusal } from "../../../src/contract/errors.js";
import { count, size } from "../../../src/contract/wording.js";
import type { FileContent, FileInfo, TextPage, Workspace } from "../../../src/sdk/index.js";
import { Empty, Loaded, Notice } from "../../ui/states.js";
import { useUrlState } from "../../ui/url-state.js";
import { useImageUrl } from "../../ui/use-image-url.js";
import { visible } from "../../ui/visible.js";
import { Lines } from "../text/lines.js";
import { hrefOf, useLook } from "./look.js";

const range = { limit: 2000, maxBytes: 256 * 1024 };

const unshown: Record<string, string> = {
  file_not_text: "This file is not UTF-8 text",
  file_too_large: "This image is too large to show",
};

export function FileView({ workspace, file }: { workspace: Workspace; file: FileInfo }) {
  const [line = 0, from = 0, skipBytes = 0] = [useUrlState("line"), useUrlState("from"), useUrlState("skip")].map(
    ([text]) => Math.max(0, Number.parseInt(text, 10) || 0),
  );
  const query = useLook(workspace, ["read", file.path, line, from, skipBytes], async () => {
    const read = (offset: number) => workspace.files.read(file.path, { ...range, offset, skipBytes });
    if (from || !line) return read(from || 1);
    // Long lines can fill a range before it reaches the one that is wanted.
    for (const offset of [line - ((line - 1) % range.limit), Math.max(1, line - 100)]) {
      const page = await read(offset);
      if (page.type !== "text" || !page.next || page.next.offset > line) return page;
    }
    return read(line);
  });
  const title = query.error instanceof Refusal && unshown[query.error.body.error];
  if (title) return <Empty title={title}>It has {size(file.size)}. Download it to open it.</Empty>;
  return (
    <Loaded query={query}>
      {(content) =>
        content.type === "image" ? (
          <Picture image={content} />
        ) : (
          <Text key={`${content.first_line} ${skipBytes}`} page={content} line={line} skipBytes={skipBytes} />
        )
      }
    </Loaded>
  );
}

function Picture({ image }: { image: Extract<FileContent, { type: "image" }> }) {
  const [broken, setBroken] = useState<string>();
  const { data_b64, media_type: type } = image;
  const url = useImageUrl(data_b64, type);
  if (url && broken === url) return <Empty title="This image is damaged">Download it to look into it.</Empty>;
  return (
    <>
      {url && <img className="file-image" src={url} alt={image.path} onError={() => setBroken(url)} />}
      <p className="row file-foot">
        {type} · {size(image.size)}
      </p>
    </>
  );
}

function Text({ page, line, skipBytes }: { page: TextPage; line: number; skipBytes: number }) {
  const { path, lines, first_line: first, total_lines: total, next } = page;
  const [, navigate] = useLocation();
  const list = useRef<Virtualizer<HTMLDivElement, Element>>(null);
  useEffect(() => {
    if (line >= first) list.current?.scrollToIndex(line - first, { align: "center" });
  }, [line, first]);
  if (total === 0) return <Empty title="This file is empty" />;

  const isWhole = first === 1 && !skipBytes && !next;
  const previous: Record<string, string> = skipBytes
    ? { from: String(first) }
    : { line: String(Math.min(first - 1, total)) };
  const shown =
    skipBytes || next?.skip_bytes ? `Part of line ${first}` : `Lines ${first} to ${first + lines.length - 1}`;
  return (
    <>
      {page.lossy && <Notice tone="warn">Bytes that are not UTF-8 are shown as �. The download is exact.</Notice>}
      {lines.length > 0 ? (
        <Lines label="Lines" count={lines.length} first={first} current={line} ref={list}>
          {(index) => visible(lines[index] ?? "")}
        </Lines>
      ) : (
        <Empty title={`The file ends at line ${total}`} />
      )}
      <div className="row wrap file-foot">
        <span className="grow clip">
          {isWhole || lines.length === 0 ? count(total, "line") : `${shown} of ${total}`} · {size(page.size)}
        </span>
        {!isWhole && (
          <form
            className="row"
            onSubmit={(event) => {
              event.preventDefault();
              navigate(hrefOf(path, { line: String(new FormData(event.currentTarget).get("line")) }));
            }}
          >
            <input
              name="line"
              type="number"
              min={1}
              max={total}
              required
              aria-label="Go to line"
              placeholder="Go to line"
            />
            {(first > 1 || skipBytes > 0) && (
              <Link className="button" href={hrefOf(path, previous)}>
                Previous
              </Link>
            )}
            {next && (
              <Link
                className="button"
                href={hrefOf(path, { from: String(next.offset), skip: String(next.skip_bytes) })}
              >
                Next
              </Link>
            )}
          </form>
        )}
      </div>
    </>
  );
}
