import type { RefusalBody } from "../contract/errors.js";
import type { CallEvent } from "../contract/gateway.js";

/** Each topic's message. A subscription is to one key of a topic: a link's token, an account's id, a session's id. */
interface Topics {
  /** These two: a workspace's id, under the empty key. */
  "workspace.booted": string;
  "workspace.deleted": string;
  /** Under a workspace's id: it is being paused, archived or deleted, with what to tell the jobs that wait for it. */
  "workspace.halted": RefusalBody;
  /** An account's id, under the empty key: one more of its workspaces runs. */
  "account.started": string;
  "link.revoked": null;
  /** Its access or its expiry. */
  "link.changed": null;
  /** One of the account's credentials was revoked, or the account has changed. */
  "account.revocation": null;
  /** A step of a tool call, with the id or the name of its workspace. */
  "account.call": { workspace: string; event: CallEvent };
  "session.ended": null;
  /** A progress event, as JSON. */
  "session.progress": string;
}

/** Tells open connections of what ends or feeds them. */
export class Bus {
  private readonly listeners = new Map<string, Set<(message: never) => void>>();

  /** Returns the function that ends the subscription. */
  subscribe<Topic extends keyof Topics>(topic: Topic, key: string, listener: (message: Topics[Topic]) => void) {
    const name = `${topic} ${key}`;
    const listeners = this.listeners.get(name) ?? new Set();
    this.listeners.set(name, listeners.add(listener));
    return (): void => {
      if (listeners.delete(listener) && listeners.size === 0) this.listeners.delete(name);
    };
  }

  publish<Topic extends keyof Topics>(topic: Topic, key: string, message: Topics[Topic]): void {
    for (const listener of this.listeners.get(`${topic} ${key}`) ?? []) listener(message as never);
  }
}
