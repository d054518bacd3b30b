/** Lets one HTTP request cancel the call that another is waiting on. */
export class CallsInFlight {
  private readonly calls = new Map<string, Set<AbortController>>();

  async run<Result>(name: string, call: AbortController, work: () => Promise<Result>): Promise<Result> {
    const namesakes = this.calls.get(name) ?? new Set();
    this.calls.set(name, namesakes.add(call));
    try {
      return await work();
    } finally {
      namesakes.delete(call);
      if (!namesakes.size) this.calls.delete(name);
    }
  }

  /** Clients that share a credential also share request ids. Killing the wrong command is worse than killing none. */
  cancel(name: string): void {
    const [call, other] = this.calls.get(name) ?? [];
    if (!other) call?.abort();
  }
}
