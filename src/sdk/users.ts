import type { CreatedKey, Key, KeyRequest, User, UserWithCredential } from "../contract/users.js";
import type { Transport } from "./transport.js";

/** Accounts, by name or id. For administrators. */
export class Users {
  constructor(private readonly transport: Transport) {}

  add(name: string, { administrator }: { administrator?: boolean | undefined } = {}): Promise<UserWithCredential> {
    return this.transport.json("/users", { name, administrator });
  }

  async list(): Promise<User[]> {
    return (await this.transport.json<{ users: User[] }>("/users")).users;
  }

  /** Disabling refuses all the account's tokens and pauses its workspaces, until it is enabled again. */
  change(user: string, to: { administrator?: boolean; disabled?: boolean }): Promise<User> {
    return this.transport.json(`/users/${encodeURIComponent(user)}/change`, to);
  }

  /** The account's keys, devices, sessions and connectors end with its old credential. */
  rotate(user: string): Promise<UserWithCredential> {
    return this.transport.json(`/users/${encodeURIComponent(user)}/rotate`, {});
  }
}

/** The account's API keys. */
export class Keys {
  constructor(private readonly transport: Transport) {}

  create(request: KeyRequest): Promise<CreatedKey> {
    return this.transport.json("/keys", request);
  }

  async list(): Promise<Key[]> {
    return (await this.transport.json<{ keys: Key[] }>("/keys")).keys;
  }

  revoke(keyId: string): Promise<Key> {
    return this.transport.json(`/keys/${encodeURIComponent(keyId)}/revoke`, {});
  }
}
