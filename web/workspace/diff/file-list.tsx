import { VirtualList } from "../../ui/virtual-list.js";
import { visible } from "../../ui/visible.js";
import type { FileChange } from "./comparison.js";
import { Counts, StatusMark } from "./marks.js";

interface Props {
  files: FileChange[];
  /** A path, or nothing for all of them. */
  chosen: string;
  onChoose(path: string): void;
}

export function FileList({ files, chosen, onChoose }: Props) {
  return (
    <VirtualList label="Changed files" count={files.length + 1} rowHeight={30}>
      {(index) => {
        const file = files[index - 1];
        const path = file?.path ?? "";
        const slash = path.lastIndexOf("/");
        return (
          <button
            type="button"
            className="row changed-file"
            aria-pressed={path === chosen}
            title={visible(path)}
            onClick={() => onChoose(path)}
          >
            {file ? (
              <>
                <StatusMark status={file.status} />
                <span className="clip grow">
                  {visible(path.slice(slash + 1))}{" "}
                  {slash > 0 && <span className="muted">{visible(path.slice(0, slash))}</span>}
                </span>
                <Counts {...file} />
              </>
            ) : (
              "All files"
            )}
          </button>
        );
      }}
    </VirtualList>
  );
}
