import type { Template } from "../contract/images.js";
import type { Transport } from "./transport.js";

export interface SaveTemplateOptions {
  description?: string | undefined;
  /** Let every account of the server create from it. */
  shared?: boolean | undefined;
  replace?: boolean | undefined;
  /** Share it although it holds the value of one of the account's secrets. */
  force?: boolean | undefined;
}

/** Prepared workspaces to create from. */
export class Templates {
  constructor(private readonly transport: Transport) {}

  /** The account's own, and those that others share. */
  async list(): Promise<Template[]> {
    return (await this.transport.json<{ templates: Template[] }>("/templates")).templates;
  }

  /** Keeps the workspace's present files, its services and its network policy, and none of its secrets. */
  save(name: string, workspace: string, options: SaveTemplateOptions = {}): Promise<Template> {
    const { description, shared, replace, force } = options;
    const path = `/workspaces/${encodeURIComponent(workspace)}/templates`;
    return this.one(path, { name, description, shared, replace, force });
  }

  share(name: string, shared = true, { force }: Pick<SaveTemplateOptions, "force"> = {}): Promise<Template> {
    return this.one("/templates/share", { name, shared, force });
  }

  remove(name: string): Promise<Template> {
    return this.one("/templates/remove", { name });
  }

  private async one(path: string, body: object): Promise<Template> {
    return (await this.transport.json<{ template: Template }>(path, body)).template;
  }
}
