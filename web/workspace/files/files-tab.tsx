import "./files.css";
import { Download, RotateCw } from "lucide-react";
import { Fragment, useEffect, useRef } from "react";
import { Link } from "wouter";
import { size } from "../../../src/contract/wording.js";
import type { FileInfo, Workspace } from "../../../src/sdk/index.js";
import { useAction } from "../../server/action.js";
import { cache } from "../../server/cache.js";
import { Button } from "../../ui/button.js";
import { Loaded } from "../../ui/states.js";
import { useUrlState } from "../../ui/url-state.js";
import { visible } from "../../ui/visible.js";
import { save } from "../save.js";
import type { TabProps } from "../tab.js";
import { Directory } from "./directory.js";
import { FileView } from "./file-view.js";
import { hrefOf, useLook } from "./look.js";
import { SearchForm, SearchResults } from "./search.js";

/** The page gathers a download before the browser saves it. */
const mostDownloadBytes = 2 ** 30;

async function download(workspace: Workspace, { path, type, size: announced }: FileInfo) {
  const isDirectory = type === "directory";
  const tooLarge = new Error(`The dashboard downloads up to ${size(mostDownloadBytes)}. Use \`coppice cp\` for this.`);
  if (announced > mostDownloadBytes) throw tooLarge;
  const parts: Blob[] = [];
  let bytes = 0;
  for await (const piece of isDirectory ? workspace.files.downloadArchive(path) : workspace.files.download(path)) {
    bytes += piece.length;
    if (bytes > mostDownloadBytes) throw tooLarge;
    parts.push(new Blob([piece as BlobPart]));
  }
  save((path.split("/").findLast(Boolean) ?? "root") + (isDirectory ? ".tar" : ""), parts);
}

const refresh = (id: string) => cache.invalidateQueries({ queryKey: ["files", id] }, { cancelRefetch: false });

export function FilesTab({ workspace, status }: TabProps) {
  const [asked] = useUrlState("path", ".");
  const [text] = useUrlState("q");
  const query = useLook(workspace, ["stat", asked], () => workspace.files.stat(asked));
  const saving = useAction((file: FileInfo) => download(workspace, file));
  const file = query.error ? undefined : query.data;
  const path = file?.path ?? asked;

  // An event, such as a command's end or a rewind, is when files are likely to have changed.
  const seen = useRef(status.log_seq);
  useEffect(() => {
    if (seen.current !== status.log_seq) void refresh(workspace.id);
    seen.current = status.log_seq;
  }, [status.log_seq, workspace]);

  return (
    <section className="card fill" aria-label="Files">
      <header>
        <Crumbs path={path} />
        <SearchForm path={path} />
        <Button look="quiet" icon={RotateCw} label="Refresh" onClick={() => refresh(workspace.id)} />
        {file && file.type !== "other" && (
          <Button
            look="quiet"
            icon={Download}
            label={file.type === "directory" ? "Download as tar" : "Download"}
            busy={saving.isPending}
            onClick={() => saving.mutate(file)}
          />
        )}
      </header>
      <Loaded query={query}>
        {(file) => {
          if (text) return <SearchResults workspace={workspace} within={file} text={text} />;
          if (file.type === "directory") return <Directory key={path} workspace={workspace} path={path} />;
          return <FileView key={path} workspace={workspace} file={file} />;
        }}
      </Loaded>
    </section>
  );
}

function Crumbs({ path }: { path: string }) {
  const names = path.startsWith("/") ? path.split("/").filter(Boolean) : [];
  return (
    <nav className="row wrap file-path" aria-label="Path">
      <Link href={hrefOf("/")} aria-label="The root directory">
        /
      </Link>
      {names.map((name, index) => {
        const upTo = `/${names.slice(0, index + 1).join("/")}`;
        return (
          <Fragment key={upTo}>
            {index > 0 && <span className="muted">/</span>}
            <Link className="clip" href={hrefOf(upTo)} aria-current={index === names.length - 1 ? "page" : undefined}>
              {visible(name)}
            </Link>
          </Fragment>
        );
      })}
    </nav>
  );
}
