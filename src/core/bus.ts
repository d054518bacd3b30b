interface Topics {
  "link.revoked": { token: string };
}

/** Tells open connections of what ends or feeds them. */
export class Bus {
  private readonly listeners = new Map<keyof Topics, Set<(message: never) => void>>();

  /** Returns the function that ends the subscription. */
  subscribe<Topic extends keyof Topics>(topic: Topic, listener: (message: Topics[Topic]) => void): () => void {
    const listeners = this.listeners.get(topic) ?? new Set();
    this.listeners.set(topic, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  publish<Topic extends keyof Topics>(topic: Topic, message: Topics[Topic]): void {
    for (const listener of this.listeners.get(topic) ?? []) listener(message as never);
  }
}
