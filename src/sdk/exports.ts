import type { WorkspaceRef } from "../contract/workspaces.js";
import { chunksOf } from "./chunks.js";
import { type Bytes, Interrupted, queryOf, type Transport } from "./transport.js";
import { Workspace } from "./workspace.js";

interface Abortable {
  signal?: AbortSignal | undefined;
}

interface ImportOptions extends Abortable {
  name?: string | undefined;
  /** Where the server's workspaces have one user, give root the files of others. Without it, such a file is refused. */
  dropOwners?: boolean | undefined;
}

export class Exports {
  constructor(private readonly transport: Transport) {}

  /** The workspace's present files and its services, as the bytes of one file. Reading them fails if they are cut. */
  async export(nameOrId: string, { signal }: Abortable = {}): Promise<AsyncIterable<Uint8Array>> {
    const path = `/workspaces/${encodeURIComponent(nameOrId)}/export`;
    return chunksOf(await this.transport.send(path, undefined, signal), signal, brokeOff);
  }

  /** A new workspace from an export. Without a `name`, it gets the one that it had. */
  async import(file: Bytes, { name, dropOwners, signal }: ImportOptions = {}): Promise<Workspace> {
    const response = await this.transport.upload(`/imports${queryOf({ name, drop_owners: dropOwners })}`, file, signal);
    const { workspace } = (await response.json()) as { workspace: WorkspaceRef };
    return new Workspace(this.transport, workspace.id, workspace.name);
  }
}

const brokeOff = (cause: unknown) =>
  new Interrupted("The export broke off before its end. Try again; the server's log may have the cause.", { cause });
