import { mkdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { get, type IncomingMessage } from "node:http";
import { dirname } from "node:path";
import { json } from "node:stream/consumers";
import { identify } from "../../sandbox/linux/process-id.js";
import { writePrivately } from "../home.js";

const probeMs = 500;

interface Announcement {
  url: string;
  pid?: number;
  started_at?: string;
}

/** The file that tells local tools where the MCP listener is. Another program may share it. */
export class DiscoveryFile {
  private cached: { version: string; announcement: Announcement } | undefined;

  constructor(private readonly path: string) {}

  announce(url: string, started_at: string): void {
    mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    writePrivately(this.path, JSON.stringify({ url, pid: process.pid, started_at }));
  }

  /** Removes the file if it is this server's, or a dead one's. */
  withdraw(): void {
    const announcement = this.read();
    const pid = announcement?.pid;
    if (pid !== undefined && (pid === process.pid || !identify(pid))) rmSync(this.path, { force: true });
  }

  async discover(): Promise<object> {
    const url = this.read()?.url;
    if (url === undefined) return { available: false, reason: "discovery file missing" };
    try {
      const answer = await new Promise<IncomingMessage>((resolve, reject) => {
        const health = `${url.replace(/(\/mcp)?\/*$/, "")}/health`;
        get(health, { signal: AbortSignal.timeout(probeMs), agent: false }, resolve).on("error", reject);
      });
      const health = await json(answer);
      if (answer.statusCode === 200) return { available: true, url, health };
    } catch {
      // Whatever is there, it is no healthy listener.
    }
    return { available: false, reason: "health check failed" };
  }

  private read(): Announcement | undefined {
    try {
      const { mtimeNs, ino, size } = statSync(this.path, { bigint: true });
      const version = `${mtimeNs} ${ino} ${size}`;
      if (this.cached?.version !== version) {
        this.cached = { version, announcement: JSON.parse(new TextDecoder().decode(readFileSync(this.path))) };
      }
      return typeof this.cached.announcement.url === "string" ? this.cached.announcement : undefined;
    } catch {
      return undefined;
    }
  }
}
