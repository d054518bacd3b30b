import type { Secret, SecretChange, SecretRequest, SecretSource } from "../contract/secrets.js";
import type { Transport } from "./transport.js";

const part = encodeURIComponent;

/** The account's secrets. Nothing gives a value back. */
export class Secrets {
  constructor(private readonly transport: Transport) {}

  add(secret: SecretRequest): Promise<SecretChange> {
    return this.one("/secrets", secret);
  }

  /** Each with the names of the live workspaces that have it. */
  async list(): Promise<(Secret & { workspaces: string[] })[]> {
    return (await this.transport.json<{ secrets: (Secret & { workspaces: string[] })[] }>("/secrets")).secrets;
  }

  /** Those that one workspace has. */
  async of(workspace: string): Promise<Secret[]> {
    return (await this.transport.json<{ secrets: Secret[] }>(`/workspaces/${part(workspace)}/secrets`)).secrets;
  }

  /** To the workspace and its forks, present and future. */
  grant(name: string, workspace: string): Promise<SecretChange> {
    return this.one(`/workspaces/${part(workspace)}/secrets/${part(name)}/grant`);
  }

  revoke(name: string, workspace: string): Promise<SecretChange> {
    return this.one(`/workspaces/${part(workspace)}/secrets/${part(name)}/revoke`);
  }

  rotate(name: string, source: SecretSource): Promise<SecretChange> {
    return this.one(`/secrets/${part(name)}/rotate`, source);
  }

  remove(name: string): Promise<SecretChange> {
    return this.one(`/secrets/${part(name)}/remove`);
  }

  /** Encrypts every account's secrets under a new key. For an administrator. */
  rotateKey(): Promise<{ resealed: number; unreadable: number }> {
    return this.transport.json("/server/rotate-secrets-key", {});
  }

  private async one(path: string, body: object = {}): Promise<SecretChange> {
    type Answer = { secret: Secret } & Partial<Pick<SecretChange, "stale_services">>;
    const { secret, stale_services = [] } = await this.transport.json<Answer>(path, body);
    return { ...secret, stale_services };
  }
}
