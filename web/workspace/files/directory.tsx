import { File, FileQuestion, FileSymlink, Folder } from "lucide-react";
import { Link } from "wouter";
import { fileLimits } from "../../../src/contract/files.js";
import { size } from "../../../src/contract/wording.js";
import type { FileInfo, Workspace } from "../../../src/sdk/index.js";
import { Empty, Loaded } from "../../ui/states.js";
import { Time } from "../../ui/time.js";
import { useUrlState } from "../../ui/url-state.js";
import { VirtualList } from "../../ui/virtual-list.js";
import { visible } from "../../ui/visible.js";
import { childOf, hrefOf, useLook } from "./look.js";

const icons = { directory: Folder, file: File, symlink: FileSymlink, other: FileQuestion };
const rank = ({ type }: FileInfo) => (type === "directory" ? 0 : 1);

export function Directory({ workspace, path }: { workspace: Workspace; path: string }) {
  const offset = Number(useUrlState("from")[0]) || 1;
  const query = useLook(workspace, ["list", path, offset], async () => {
    const { entries, total } = await workspace.files.list(path, { offset, limit: fileLimits.pageLines });
    return { entries: entries.sort((a, b) => rank(a) - rank(b)), total };
  });
  return (
    <Loaded query={query}>
      {({ entries, total }) => {
        const next = offset + entries.length;
        if (total === 0) return <Empty title="This directory is empty" />;
        return (
          <>
            <VirtualList key={offset} label="Entries" className="file-list" count={entries.length} rowHeight={36}>
              {(index) => entries[index] && <Row directory={path} entry={entries[index]} />}
            </VirtualList>
            {entries.length < total && (
              <div className="row file-foot">
                <span className="grow">
                  Entries {offset} to {next - 1} of {total}, by name
                </span>
                {offset > 1 && (
                  <Link className="button" href={hrefOf(path)}>
                    First
                  </Link>
                )}
                {next <= total && (
                  <Link className="button" href={hrefOf(path, { from: String(next) })}>
                    Next
                  </Link>
                )}
              </div>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function Row({ directory, entry }: { directory: string; entry: FileInfo }) {
  const Icon = icons[entry.type];
  // A guest can give a file any time, also one that no Date holds.
  const hasTime = !Number.isNaN(new Date(entry.modified_at_ms).getTime());
  return (
    <Link className="row file-row" href={hrefOf(childOf(directory, entry.path))}>
      <Icon />
      <span className="clip">{visible(entry.path)}</span>
      <span className="grow clip muted">{entry.target !== undefined && `→ ${visible(entry.target)}`}</span>
      <span className="file-figure">{entry.type === "file" && size(entry.size)}</span>
      <span className="file-figure not-on-phone">{hasTime && <Time at={entry.modified_at_ms} />}</span>
    </Link>
  );
}
