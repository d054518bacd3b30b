import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { refusal } from "../../contract/errors.js";
import type { PortCheck } from "../../contract/links.js";
import type { Ports } from "../../sandbox/machine.js";
import { profileOf } from "../images/profile.js";
import { jobsOf } from "../jobs/rows.js";
import { type ServiceRunner, servicesOf } from "../services/runner.js";
import type { Hooks } from "../setup/hooks.js";
import type { Db, ServiceRow } from "../store/schema.js";
import type { Lifecycle } from "../workspaces/lifecycle.js";
import { workspaceRow } from "../workspaces/rows.js";

const retryMs = 10;
/** A service that has ended this often is not about to listen. */
const hopelessFailures = 3;
/** How long after its start a service with no declared port may still turn out to be the one. */
const undeclaredMs = 10_000;

export function requireDiallable(ports: Ports, port: number): void {
  if (!ports.isReserved(port)) return;
  const detail = `In workspaces, port ${port} is a way out to the server's machine.`;
  throw refusal("invalid_port", { detail, remedy: "Have the app listen on another port." });
}

/** Connections to workspaces' ports. */
export class PortDialler {
  constructor(
    private readonly db: Db,
    private readonly ports: Ports,
    private readonly lifecycle: Lifecycle,
    private readonly runner: ServiceRunner,
    private readonly hooks: Hooks,
    /** How long a visitor waits for a service to listen. */
    private readonly patienceMs: number,
  ) {}

  /** @throws the refusal, for a port that is never dialled. */
  requireDiallable(port: number): void {
    requireDiallable(this.ports, port);
  }

  /** A connection for a visitor. It wakes the workspace, and waits for a service that is starting. */
  async dial(workspaceId: string, port: number): Promise<Duplex> {
    const socket = await this.ports.dial(await this.lifecycle.use(workspaceId, (guest) => guest), port);
    const found = socket ?? (await this.awaitService(workspaceId, port, this.patienceMs));
    if (found) return found;
    const service = await this.serviceOn(workspaceId, port);
    if (!service) {
      const job = (await this.hooks.prospect(workspaceId, port, 0))?.job;
      const remedy = job && { remedy: `See what its ${job.hook} did with \`coppice logs NAME ${job.id}\`.` };
      throw refusal("nothing_listening", { detail: "Nothing is listening on this port.", ...remedy });
    }
    throw refusal("nothing_listening", {
      detail: `The service ${service.name} ${this.runner.failures(service) ? "keeps ending" : "is not listening on this port yet"}.`,
      remedy: `See why with \`coppice service logs NAME ${service.name}\`, then try again.`,
    });
  }

  /** It wakes nothing, and waits up to `waitMs` for a service. */
  async check(workspaceId: string, port: number, waitMs: number): Promise<PortCheck> {
    const guest = await this.lifecycle.guestOf(workspaceId);
    const socket =
      guest && ((await this.ports.dial(guest, port)) ?? (await this.awaitService(workspaceId, port, waitMs)));
    if (socket) socket.destroy();
    const service = (await this.serviceOn(workspaceId, port))?.name ?? null;
    const { devcontainer, start } = profileOf(await workspaceRow(this.db, workspaceId));
    const start_command = start.length > 0 && Boolean(devcontainer?.ready && devcontainer.ports.includes(port));
    return { port, running: guest !== undefined, listening: Boolean(socket), service, start_command };
  }

  private serviceOn(workspaceId: string, port: number): Promise<ServiceRow | undefined> {
    return servicesOf(this.db, workspaceId).where("port", "=", port).executeTakeFirst();
  }

  private async awaitService(workspaceId: string, port: number, waitMs: number): Promise<Duplex | undefined> {
    const declared = await this.serviceOn(workspaceId, port);
    const candidates = declared
      ? [declared]
      : await servicesOf(this.db, workspaceId).where("port", "is", null).execute();
    const latest = Date.now() + waitMs;
    let deadline = latest;
    if (!declared && candidates.length > 0) {
      // Services that this visit has woken start under the lock.
      await this.lifecycle.guestOf(workspaceId);
      const run = await jobsOf(this.db, workspaceId).where("service", "is not", null).limit(1).executeTakeFirst();
      deadline = Math.min(deadline, (run?.started_at_ms ?? 0) + undeclaredMs);
    }
    const mayCome = async () =>
      (Date.now() < deadline && candidates.some((service) => this.runner.failures(service) < hopelessFailures)) ||
      (!declared && Date.now() < latest && (await this.hooks.prospect(workspaceId, port, this.patienceMs))?.isStarting);
    while (await mayCome()) {
      await sleep(retryMs);
      const guest = await this.lifecycle.guestOf(workspaceId);
      const socket = guest && (await this.ports.dial(guest, port));
      if (socket || !guest) return socket || undefined;
    }
    return undefined;
  }
}
