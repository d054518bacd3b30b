import type { Edited, FileContent, FileInfo, Found, Listing, Written } from "../contract/file-messages.js";
import { chunksOf } from "./chunks.js";
import { ConnectionError } from "./errors.js";
import { type Bytes, queryOf, type Transport } from "./transport.js";

export interface PathOptions {
  /** Where a relative path starts, if the workspace has this directory. Otherwise `$HOME/work`, or else `$HOME`. */
  defaultCwd?: string | undefined;
}

export interface PageOptions extends PathOptions {
  /** The first line, entry or result to give, from 1. */
  offset?: number | undefined;
  limit?: number | undefined;
}

export interface ReadOptions extends PageOptions {
  /** Of the first line, to read on in one that was cut. */
  skipBytes?: number | undefined;
  maxBytes?: number | undefined;
}

export interface SearchOptions extends PageOptions {
  path?: string | undefined;
  /** A Perl-compatible regular expression. Without it, files are listed. */
  pattern?: string | undefined;
  /** With a slash it matches the path from `path`, and otherwise the name. */
  glob?: string | undefined;
  literal?: boolean | undefined;
  ignoreCase?: boolean | undefined;
  includeIgnored?: boolean | undefined;
  context?: number | undefined;
}

export interface TransferOptions extends PathOptions {
  signal?: AbortSignal | undefined;
}

/** A workspace's files. Paths and symlinks resolve inside it. A change wakes it, and a look does not. */
export class Files {
  constructor(
    private readonly transport: Transport,
    private readonly workspacePath: string,
  ) {}

  /** It follows symlinks. */
  stat(path: string, options: PathOptions = {}): Promise<FileInfo> {
    return this.transport.json(this.url("stat", { path, ...options }));
  }

  list(path = ".", options: PageOptions = {}): Promise<Listing> {
    return this.transport.json(this.url("list", { path, ...options }));
  }

  /** A range of a text file's lines, or an image. For the exact bytes, use `download`. */
  read(path: string, options: ReadOptions = {}): Promise<FileContent> {
    return this.transport.json(this.url("read", { path, ...options }));
  }

  search(options: SearchOptions): Promise<Found> {
    return this.transport.json(`${this.workspacePath}/files/search`, onWire(options));
  }

  /** Replaces `oldText`, which must occur exactly once unless `replaceAll` is set. */
  edit(path: string, oldText: string, newText: string, options: PathOptions & { replaceAll?: boolean } = {}) {
    const fields = onWire({ path, oldText, newText, ...options });
    return this.transport.json<Edited>(`${this.workspacePath}/files/edit`, fields);
  }

  /** Makes or replaces a file, with its parents, all at once. `mode` is in octal, and for a file that is new. */
  write(path: string, content: string | Bytes, options: TransferOptions & { mode?: string } = {}): Promise<Written> {
    return this.put(
      "content",
      path,
      typeof content === "string" ? new TextEncoder().encode(content) : content,
      options,
    );
  }

  /** Adds a tar archive's entries to a directory, which is made if need be. */
  uploadArchive(path: string, archive: Bytes, options: TransferOptions = {}): Promise<Written> {
    return this.put("archive", path, archive, options);
  }

  /** A file's bytes. It fails, and never merely ends, if they are cut short. */
  download(path: string, options: TransferOptions = {}): AsyncGenerator<Uint8Array> {
    return this.get("content", path, options);
  }

  /** A directory's contents as a tar archive, which the workspace made: do not trust its entries. */
  downloadArchive(path: string, options: TransferOptions = {}): AsyncGenerator<Uint8Array> {
    return this.get("archive", path, options);
  }

  private async put(end: string, path: string, bytes: Bytes, { signal, ...options }: TransferOptions) {
    const response = await this.transport.upload(this.url(end, { path, ...options }), bytes, signal);
    return (await response.json()) as Written;
  }

  private async *get(end: string, path: string, { signal, ...options }: TransferOptions): AsyncGenerator<Uint8Array> {
    const reply = await this.transport.send(this.url(end, { path, ...options }), undefined, signal);
    const why = "the workspace was paused, a file could not be read, or the connection was lost";
    const message = `The download of ${path} broke off: ${why}. Try again.`;
    yield* chunksOf(reply, signal, (cause) => new ConnectionError(message, { cause }));
  }

  private url(end: string, fields: object): string {
    return `${this.workspacePath}/files/${end}${queryOf(onWire(fields))}`;
  }
}

function onWire(fields: object) {
  const snakeCase = (name: string) => name.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
  return Object.fromEntries(Object.entries(fields).map(([name, value]) => [snakeCase(name), value]));
}
