import type { Socket } from "node:net";
import type { Traffic } from "../policy.js";
import type { GuestConnection } from "./connections.js";
import type { Destination } from "./destination.js";
import { Denial } from "./refusal.js";
import { bytesUnseen } from "./shortcut.js";

const NOTHING = { connections: 1, sentBytes: 0, receivedBytes: 0 };

/** Reports traffic. Bytes are read from the counters of outward sockets, so carrying them costs nothing more. */
export class Meter {
  private report: (traffic: Traffic) => void = () => {};
  private markOpen = () => {};
  private readonly readings = new Set<() => void>();
  /** Nothing is judged before somebody listens. */
  readonly opened = new Promise<void>((resolve) => {
    this.markOpen = resolve;
  });

  open(report: (traffic: Traffic) => void): void {
    this.report = report;
    this.markOpen();
  }

  /** Reports the error if it is a denial. */
  refused(guest: string, error: unknown): void {
    if (!(error instanceof Denial)) return;
    this.report({ guest, ...error.to, verdict: "denied", reason: error.message, ...NOTHING, secrets: [] });
  }

  unreachable(guest: string, { host, port }: Destination): void {
    this.report({ guest, host, port, verdict: "allowed", ...NOTHING, secrets: [] });
  }

  watch({ guestId: guest, secretsUsed }: GuestConnection, { host, port }: Destination, socket: Socket): void {
    let last = { connections: 0, sent: 0, received: 0 };
    const read = () => {
      const { read, written } = bytesUnseen(socket);
      const sent = socket.bytesWritten === undefined ? last.sent : socket.bytesWritten + written;
      const now = { connections: 1, sent, received: socket.bytesRead + read };
      const news = {
        connections: now.connections - last.connections,
        sentBytes: Math.max(0, now.sent - last.sent),
        receivedBytes: now.received - last.received,
      };
      last = now;
      if (!Object.values(news).some(Boolean)) return;
      const secrets = [...secretsUsed].flatMap(([name, to]) => (to.host === host && to.port === port ? name : []));
      for (const name of secrets) secretsUsed.delete(name);
      this.report({ guest, host, port, verdict: "allowed", ...news, secrets });
    };
    this.readings.add(read);
    socket.once("close", () => {
      this.readings.delete(read);
      read();
    });
  }

  flush(): void {
    for (const read of this.readings) read();
  }
}
