import type { Outcome } from "../contract/jobs.js";
import { lostOutcome } from "../contract/lost-outcome.js";
import { errandPrefix } from "../core/ids.js";
import type { Log } from "../core/log.js";
import type { Node } from "./nodes/node.js";
import type { Nodes } from "./nodes/nodes.js";
import type { StoredLogs } from "./storage/logs.js";

/** How long a node keeps a log that it has sent, for those who are reading it there. */
const lingerMs = 60_000;

interface Home {
  node: Node | undefined;
  ended: Promise<Outcome>;
  endedAt?: number | undefined;
  /** Its log is in the storage. */
  isSent?: boolean;
  /** Only its node knew of it: it may have been deleted while that was away. */
  wasFound?: boolean;
}

/** Which node has each job, from its start until its log is in the storage. */
export class JobHomes {
  private readonly homes = new Map<string, Home>();
  private readonly sending = new Set<Node>();
  private readonly failing = new WeakSet<Node>();

  constructor(
    private readonly nodes: Nodes,
    private readonly logs: StoredLogs,
    private readonly log: Log,
    /** Whether a log of that node's that has no job may be newer than the database. */
    private readonly mayBeNewer: (node: Node) => Promise<boolean>,
  ) {
    nodes.on("greeted", (node, { jobs }) => {
      for (const job of jobs) {
        const known = this.homes.get(job);
        // One that was given up with its node is waited for anew, since its log may not be whole yet.
        if (known && (known.endedAt === undefined || known.isSent)) continue;
        const { ended } = Object.assign(this.add(job, node), { wasFound: !known });
        if (!known && job.startsWith(errandPrefix)) void ended.then(() => this.forget(job));
      }
    });
  }

  of(job: string): Home | undefined {
    return this.homes.get(job);
  }

  list(): string[] {
    return [...this.homes.keys()];
  }

  /** `launched` resolves to the outcome if the job never ran. */
  add(job: string, node: Node | undefined, launched?: Promise<Outcome | undefined>): Home {
    const wait = async () => (await launched) ?? (await node?.insist("wait", job).catch(() => undefined));
    const home: Home = {
      node,
      ended: wait().then((outcome) => {
        home.endedAt = performance.now();
        return outcome ?? { ...lostOutcome, ...(node?.isLost && { lost_node: node.name }) };
      }),
    };
    this.homes.set(job, home);
    return home;
  }

  /** A node that cannot be told now reports the log when it is back. */
  forget(job: string, how: "forget" | "setAsideLog" = "forget"): void {
    const node = this.homes.get(job)?.node;
    this.homes.delete(job);
    if (node?.isReachable) node.call(how, job).catch(() => {});
  }

  hasUnsent(node: Node): boolean {
    return [...this.homes].some(([job, home]) => home.node === node && !home.isSent && !job.startsWith(errandPrefix));
  }

  /** Whether the node has a log that only it knew of, and that has not been looked into yet. */
  hasFound(node: Node): boolean {
    return [...this.homes.values()].some((home) => home.node === node && home.wasFound && !home.isSent);
  }

  /** Has each node send the logs of the jobs that have ended there. */
  send(): void {
    const due = new Map(this.nodes.all().map((node) => [node as Node | undefined, [] as string[]]));
    for (const [job, { node, endedAt, isSent }] of this.homes) {
      if (endedAt === undefined || job.startsWith(errandPrefix)) continue;
      const isOld = performance.now() - endedAt > lingerMs;
      if (isOld && (isSent || !node || node.isLost)) this.forget(job);
      else if (!isSent) due.get(node)?.push(job);
    }
    for (const [node, jobs] of due) if (node?.isReachable && jobs.length > 0) void this.sendFrom(node, jobs);
  }

  private async sendFrom(node: Node, jobs: string[]): Promise<void> {
    if (this.sending.has(node)) return;
    this.sending.add(node);
    try {
      for (let left = jobs; left.length > 0; ) {
        const { sent, strays } = await this.logs.send(node, left, (job) => this.homes.has(job));
        const found = strays.filter((job) => this.homes.get(job)?.wasFound);
        const how = found.length > 0 && (await this.mayBeNewer(node)) ? "setAsideLog" : "forget";
        for (const job of found) this.forget(job, how);
        for (const job of sent) Object.assign(this.homes.get(job) ?? {}, { isSent: true, endedAt: performance.now() });
        left = left.slice(Math.max(sent.length, 1));
      }
      this.failing.delete(node);
    } catch (err) {
      if (!this.failing.has(node)) this.log.error({ err, node: node.name }, "could not send logs to the storage yet");
      this.failing.add(node);
    } finally {
      this.sending.delete(node);
    }
  }
}
