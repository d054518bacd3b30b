import type {
  EditRequest,
  FileRequest,
  ListRequest,
  ReadRequest,
  SearchRequest,
} from "../../contract/file-messages.js";
import type { Errands, Place } from "../jobs/errands.js";
import { Locks } from "../locks.js";
import type { WorkspaceRow } from "../store/schema.js";
import { download } from "./downloads.js";
import { edit } from "./editing.js";
import { list, stat } from "./listing.js";
import { read } from "./reading.js";
import { Scripts } from "./scripts.js";
import { search } from "./searching.js";
import { commit, type Kind, stage, wholeArchive } from "./staging.js";

/** A workspace's files. A change wakes it, and a look does not. */
export class Files {
  /** One for each workspace, since one file can have many paths. */
  private readonly changes = new Locks();

  constructor(private readonly errands: Errands) {}

  async stat(workspace: WorkspaceRow, request: FileRequest) {
    return using(await this.errands.looking(workspace), request, stat);
  }

  async list(workspace: WorkspaceRow, request: ListRequest) {
    return using(await this.errands.looking(workspace), request, list);
  }

  async read(workspace: WorkspaceRow, request: ReadRequest) {
    return using(await this.errands.looking(workspace), request, read);
  }

  async search(workspace: WorkspaceRow, request: SearchRequest) {
    return using(await this.errands.looking(workspace), request, search);
  }

  edit(workspace: WorkspaceRow, request: EditRequest) {
    return this.changes.run(workspace.id, () => using(this.errands.inside(workspace), request, edit));
  }

  /** A file's bytes, or a tar archive of what a directory is to hold. */
  upload(workspace: WorkspaceRow, kind: Kind, request: FileRequest & { mode?: string }, body: AsyncIterable<Buffer>) {
    return using(this.errands.inside(workspace), request, async (scripts) => {
      const staged = await stage(scripts, kind, kind === "file" ? body : wholeArchive(scripts, body));
      return this.changes.run(workspace.id, () => commit(scripts, staged, { mode: request.mode }));
    });
  }

  async download(workspace: WorkspaceRow, kind: Kind, request: FileRequest, signal: AbortSignal) {
    const place = await this.errands.looking(workspace);
    try {
      const leave = () => void place.close().catch(() => {});
      if (signal.aborted) leave();
      else signal.addEventListener("abort", leave);
      return await download(new Scripts(place, request), kind, place.close);
    } catch (error) {
      await place.close();
      throw error;
    }
  }
}

async function using<Request extends FileRequest, Result>(
  place: Place,
  request: Request,
  work: (scripts: Scripts, request: Request) => Promise<Result>,
): Promise<Result> {
  try {
    return await work(new Scripts(place, request), request);
  } finally {
    await place.close();
  }
}
