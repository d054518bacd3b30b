import type { Socket } from "node:net";
import type { Destination } from "./destination.js";

/** A guest may have this many connections even when others have used up the total. */
const GUARANTEED = 16;

/** A guest's connection with the sockets opened for it. It counts against the guest until the last one has closed. */
export class GuestConnection {
  private readonly sockets = new Set<Socket>();
  private readonly closing = new AbortController();
  /** Aborts when the guest's side closes. */
  readonly signal = this.closing.signal;
  /** Where it leads now, for a new policy to judge. Nowhere, between plain requests. */
  to?: Destination;
  /** Whether what comes from there passes unread. */
  isBlind = false;
  /** Where each secret has gone since the last report, by its name. */
  readonly secretsUsed = new Map<string, Destination>();

  constructor(
    readonly guestId: string,
    /** The guest's side. Where the broker ends TLS, it puts the decrypted socket here. */
    public socket: Socket,
    private readonly onGone: () => void,
  ) {
    socket.once("close", () => this.closing.abort());
    this.own(socket);
  }

  own<S extends Socket>(socket: S): S {
    this.sockets.add(socket);
    // Whoever uses the socket learns of a failure from `close`, or listens for it too.
    socket.on("error", () => {});
    socket.once("close", () => {
      this.sockets.delete(socket);
      if (this.sockets.size === 0) this.onGone();
    });
    return socket;
  }

  destroy(): void {
    this.closing.abort();
    for (const socket of this.sockets) socket.destroy();
  }
}

export class Connections {
  private readonly byGuest = new Map<string, Set<GuestConnection>>();
  private total = 0;

  constructor(private readonly limits: { connectionsPerGuest: number; connections: number }) {}

  /** Gives nothing when the guest has too many. */
  admit(guestId: string, socket: Socket): GuestConnection | undefined {
    const open = this.byGuest.get(guestId) ?? new Set();
    if (open.size >= this.limits.connectionsPerGuest) return undefined;
    if (this.total >= this.limits.connections && open.size >= GUARANTEED) return undefined;
    const connection: GuestConnection = new GuestConnection(guestId, socket, () => {
      if (!open.delete(connection)) return;
      this.total--;
      if (open.size === 0) this.byGuest.delete(guestId);
    });
    this.byGuest.set(guestId, open.add(connection));
    this.total++;
    return connection;
  }

  of(guestId: string): GuestConnection[] {
    return [...(this.byGuest.get(guestId) ?? [])];
  }
}
