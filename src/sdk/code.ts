import { packHeader } from "../contract/code.js";
import type {
  ChangesPack,
  CommitsPack,
  Diff,
  DiffRequest,
  Pushed,
  PushOrigin,
  PushRequest,
} from "../contract/code-schemas.js";
import { ConnectionError } from "./errors.js";
import { type Bytes, queryOf, type Reply, type Transport } from "./transport.js";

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
    return chunksOf(await this.transport.send(`${this.path}/patch`, request, signal));
  }

  /** The last push's files, or the tips of one repository. */
  async haves({ repository, signal }: Abortable & { repository?: string } = {}) {
    return chunksOf(await this.transport.send(`${this.path}/haves${queryOf({ repository })}`, undefined, signal));
  }

  /** The last push's files as `haves` lists them, and what they came from. */
  async base({ signal }: Abortable = {}): Promise<Pack<PushOrigin | null>> {
    return packOf(await this.transport.send(`${this.path}/haves`, undefined, signal));
  }

  async push(pack: Bytes, { signal, ...request }: PushRequest & Abortable): Promise<Pushed> {
    return (await (await this.transport.upload(`${this.path}/push${queryOf(request)}`, pack, signal)).json()) as Pushed;
  }

  async changes({ signal }: Abortable = {}): Promise<Pack<ChangesPack>> {
    return packOf(await this.transport.send(`${this.path}/changes`, undefined, signal));
  }

  async commits({ haves, signal }: Abortable & { haves?: string[] } = {}): Promise<Pack<CommitsPack>> {
    return packOf(await this.transport.send(`${this.path}/commits`, { haves }, signal));
  }
}

function packOf<About>(response: Reply): Pack<About> {
  return { about: JSON.parse(response.headers.get(packHeader) ?? "null"), pack: chunksOf(response) };
}

async function* chunksOf(response: Reply): AsyncGenerator<Uint8Array> {
  const reader = (response.body as ReadableStream<Uint8Array>).getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } catch (cause) {
    throw new ConnectionError("The answer broke off before its end. Ask again.", { cause });
  } finally {
    await reader.cancel().catch(() => {});
  }
}
