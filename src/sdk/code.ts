import { packHeader } from "../contract/code.js";
import type {
  ChangesPack,
  ChangesRequest,
  Diff,
  DiffRequest,
  Merged,
  MergeRequest,
  Pushed,
  PushOrigin,
  PushRequest,
} from "../contract/code-schemas.js";
import type { CommitsPack, CommitsRequest } from "../contract/commit-schemas.js";
import { chunksOf } from "./chunks.js";
import { ConnectionError } from "./errors.js";
import { type Bytes, Interrupted, queryOf, type Transport } from "./transport.js";

type Abortable = { signal?: AbortSignal | undefined };

export interface Pack<About> {
  about: About;
  /** A guest made it: check it before use. */
  pack: AsyncIterable<Uint8Array>;
}

/** The code in `$HOME/work`. `pushTree`, `pullBranch` and `applyChanges` join this to a local working tree. */
export class Code {
  private readonly path: string;

  constructor(
    private readonly transport: Transport,
    workspacePath: string,
  ) {
    this.path = `${workspacePath}/code`;
  }

  diff(request: DiffRequest = {}): Promise<Diff> {
    return this.transport.json(`${this.path}/diff`, request);
  }

  /** The exact bytes, for `git apply`. With `binary: false`, binary files are only named. */
  async patch({ signal, ...request }: DiffRequest & Abortable & { binary?: boolean } = {}) {
    return chunksOf(await this.transport.send(`${this.path}/patch`, request, signal), signal, brokeOff);
  }

  /** The last push's files, or the tips of one repository. */
  async haves({ repository, signal }: Abortable & { repository?: string } = {}) {
    const reply = await this.transport.send(`${this.path}/haves${queryOf({ repository })}`, undefined, signal);
    return chunksOf(reply, signal, brokeOff);
  }

  /** The last push's files as `haves` lists them, and what they came from. */
  async base({
    signal,
    ...asked
  }: Abortable & { list?: boolean; trail?: boolean } = {}): Promise<Pack<PushOrigin | null>> {
    return this.askForPack(`haves${queryOf(asked)}`, undefined, signal);
  }

  async push(pack: Bytes, { signal, ...request }: PushRequest & Abortable): Promise<Pushed> {
    const sent = this.transport.upload(`${this.path}/push${queryOf(request)}`, pack, signal);
    return (await (await sent.catch(sayWhatIsLeft("Push"))).json()) as Pushed;
  }

  async changes({ signal, ...request }: ChangesRequest & Abortable = {}): Promise<Pack<ChangesPack>> {
    return this.askForPack("changes", request, signal);
  }

  /** Merges another workspace's changes into this one's files, three-way, after a snapshot. */
  async merge({ signal, ...request }: MergeRequest & Abortable): Promise<Merged> {
    const sent = this.transport.send(`${this.path}/merge`, request, signal);
    return (await (await sent.catch(sayWhatIsLeft("Merge"))).json()) as Merged;
  }

  async commits({ signal, ...request }: CommitsRequest & Abortable = {}): Promise<Pack<CommitsPack>> {
    return this.askForPack("commits", request, signal);
  }

  private async askForPack<About>(end: string, body: object | undefined, signal?: AbortSignal): Promise<Pack<About>> {
    const reply = await this.transport.send(`${this.path}/${end}`, body, signal);
    return { about: JSON.parse(reply.headers.get(packHeader) ?? "null"), pack: chunksOf(reply, signal, brokeOff) };
  }
}

const sayWhatIsLeft = (verb: string) => (error: unknown) => {
  if (error instanceof Interrupted)
    error.message += ` Every file in the workspace is whole, and some may have been written. ${verb} again to finish.`;
  throw error;
};

const brokeOff = (cause: unknown) => new ConnectionError("The answer broke off before its end. Ask again.", { cause });
