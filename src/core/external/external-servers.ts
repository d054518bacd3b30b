import { setMaxListeners } from "node:events";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import type {
  ExternalTools,
  SavedServer,
  SaveServer,
  ServerEdit,
  ServerTest,
  ServerUse,
} from "../../contract/external.js";
import { failedCall } from "../../contract/external-results.js";
import type { Principal } from "../accounts/principal.js";
import { accountNamed } from "../accounts/users.js";
import { Locks } from "../locks.js";
import type { Log } from "../log.js";
import type { EmergencyStop } from "../plans/emergency-stop.js";
import type { Store } from "../store/store.js";
import { configToSave, edited } from "./changes.js";
import { parseConfig } from "./config.js";
import { type Patience, readPatience } from "./limits.js";
import { prefixFor, prefixOf } from "./names.js";
import { type ExternalServerRow, openConfig, sealConfig, wrongKey } from "./rows.js";
import { Saved } from "./saved-server.js";

interface Parts {
  store: Store;
  log: Log;
  stop: EmergencyStop;
  encryptionKey: Buffer;
  env: NodeJS.ProcessEnv;
}

const heldByStop = "the emergency stop is engaged";

/** The saved external MCP servers. The MCP client is loaded only once there is a server to reach. */
export class ExternalServers {
  /** By prefix. Lists and calls read only this, never the database. */
  private readonly saved = new Map<string, Saved>();
  private readonly locks = new Locks();
  private readonly closing = new AbortController();
  private readonly patience: Patience;

  constructor(private readonly parts: Parts) {
    this.patience = readPatience(parts.env);
    setMaxListeners(0, this.closing.signal);
    parts.stop.onChange(() => this.followStop());
  }

  /** Waits for no server. */
  async start(): Promise<void> {
    for (const row of await this.parts.store.db.selectFrom("external_servers").selectAll().execute())
      await this.run(row);
  }

  toolsFor(principal: Principal): ExternalTools {
    return {
      list: async () =>
        this.sorted()
          .filter((server) => server.serves(principal))
          .flatMap(({ relay }) => Array.from(relay?.listing?.tools.values() ?? [], ({ offered }) => offered)),
      call: async (name, args, options = {}) => {
        const server = this.serverOf(principal, name);
        if (server) this.parts.stop.requireLifted();
        if (!server?.relay) return server && failedCall(`${server.row.name} is down: ${server.whyNoRelay}.`);
        return server.relay.call(name, args, options);
      },
    };
  }

  /** Undefined when the principal has no such tool. A server that is down may have any. */
  timeoutOf(principal: Principal, tool: string): number | undefined {
    const server = this.serverOf(principal, tool);
    return server?.relay?.listing?.tools.has(tool) === false ? undefined : server?.outline.timeout_ms;
  }

  list(): SavedServer[] {
    return this.sorted().map((server) => server.view());
  }

  /** A server that is replaced keeps its `enabled`, `access`, `tool_filter` and `timeout_ms`, unless they are given. */
  add({ replace, enabled, access, ...fields }: SaveServer): Promise<SavedServer> {
    const config = configToSave(fields);
    const prefix = prefixFor(config.name);
    return this.save(prefix, { enabled, access }, () => {
      const old = this.saved.get(prefix)?.row;
      if (old && old.name !== config.name) {
        const detail = `The tools of "${old.name}" are named ${prefix}__… already.`;
        throw refusal("server_exists", { detail, remedy: "Choose another name, or remove that server." });
      }
      if (old && !replace) throw refusal("server_exists", { detail: `"${old.name}" is saved already.` });
      if (fields.tool_filter === undefined) config.tool_filter = this.saved.get(prefix)?.outline.tool_filter;
      if (fields.timeout_ms == null)
        config.timeout_ms = this.saved.get(prefix)?.outline.timeout_ms ?? config.timeout_ms;
      const fresh = { prefix, enabled: 1, access: '"administrators"' };
      return { ...fresh, ...old, ...sealConfig(config, this.parts.encryptionKey) };
    });
  }

  edit(name: string, { enabled, access, ...changes }: ServerEdit): Promise<SavedServer> {
    return this.save(prefixFor(name), { enabled, access }, () => {
      const { row } = this.find(name);
      if (Object.keys(changes).length === 0) return row;
      const config = openConfig(row, this.parts.encryptionKey);
      if (!config) throw refusal("invalid_server", { detail: `"${name}" cannot be edited.`, remedy: `${wrongKey}.` });
      return { ...row, ...sealConfig(edited(config, changes), this.parts.encryptionKey) };
    });
  }

  remove(name: string): Promise<void> {
    return this.locks.run(prefixFor(name), async () => {
      const { row, relay } = this.find(name);
      await this.parts.store.db.deleteFrom("external_servers").where("name", "=", name).execute();
      this.saved.delete(row.prefix);
      await Promise.all([relay?.close(), this.parts.store.durable()]);
    });
  }

  /** Never throws: a body that is wrong is a failed test. */
  async test(body: Record<string, unknown>, signal?: AbortSignal): Promise<ServerTest> {
    try {
      this.parts.stop.requireLifted();
      const config = parseConfig(body);
      const { tryServer } = await import("./trial.js");
      const signals = [this.closing.signal, this.parts.stop.signal, ...(signal ? [signal] : [])];
      return await tryServer(config, { env: this.parts.env, timeoutMs: this.patience.answerMs, signals });
    } catch (error) {
      return { ok: false, error: (error as Error).message, latency_ms: 0 };
    }
  }

  async testSaved(name: string, { enabled, access, ...changes }: ServerEdit): Promise<ServerTest> {
    const config = openConfig(this.find(name).row, this.parts.encryptionKey);
    return config ? this.test({ ...edited(config, changes) }) : { ok: false, error: wrongKey, latency_ms: 0 };
  }

  async close(): Promise<void> {
    this.closing.abort();
    await this.locks.drained();
    await Promise.all(this.sorted().map(({ relay }) => relay?.close()));
  }

  /** The stop ends every connection, with its processes and its calls, and lifting it makes them again. */
  private followStop(): Promise<unknown> {
    const follow = async (prefix: string) => {
      const row = this.saved.get(prefix)?.row;
      if (row && !this.closing.signal.aborted) await this.run(row);
    };
    return Promise.all([...this.saved.keys()].map((prefix) => this.locks.run(prefix, () => follow(prefix))));
  }

  private sorted(): Saved[] {
    return [...this.saved.values()].sort((a, b) => (a.row.name < b.row.name ? -1 : 1));
  }

  private serverOf(principal: Principal, tool: string): Saved | undefined {
    const server = this.saved.get(prefixOf(tool));
    return server?.serves(principal) ? server : undefined;
  }

  private find(name: string): Saved {
    const server = this.saved.get(prefixFor(name));
    if (server?.row.name === name) return server;
    throw refusal("server_not_found", { detail: `No server is saved as "${textStart(name, 200)}".` });
  }

  private async save(prefix: string, { enabled, access }: ServerUse, next: () => ExternalServerRow) {
    const { db, durable } = this.parts.store;
    const idOf = async (name: string) => {
      const account = await accountNamed(db, name);
      if (account) return account.id;
      throw refusal("invalid_server", { detail: `access: no account is called "${textStart(name, 200)}".` });
    };
    const who = Array.isArray(access) ? await Promise.all(access.map(idOf)) : access;
    const server = await this.locks.run(prefix, async () => {
      if (this.closing.signal.aborted) throw refusal("node_draining");
      const row = { ...next() };
      if (enabled !== undefined) row.enabled = Number(enabled);
      if (who) row.access = JSON.stringify(who);
      const insert = db.insertInto("external_servers").values(row);
      await insert.onConflict((conflict) => conflict.column("name").doUpdateSet(row)).execute();
      return this.run(row);
    });
    await Promise.all([durable(), server.relay?.settled()]);
    return server.view();
  }

  /** Makes the connection fit the row. A change of who may use a server that is up does not disturb it. */
  private async run(row: ExternalServerRow): Promise<Saved> {
    const { log, env, encryptionKey, stop } = this.parts;
    const old = this.saved.get(row.prefix);
    let relay = old?.relay;
    const isSame = old?.row.outline === row.outline && old.row.sealed === row.sealed;
    if (!relay?.listing || !row.enabled || !isSame || stop.signal.aborted) {
      await relay?.close(stop.signal.aborted ? heldByStop : undefined);
      const config = row.enabled ? openConfig(row, encryptionKey) : undefined;
      const Relay = config && (await import("./relay.js")).Relay;
      // Looked at after the last wait, since the stop does not know of a server until it is in `saved`.
      relay = Relay && !stop.signal.aborted ? new Relay(config, { env, log, patience: this.patience }) : undefined;
    }
    const server = new Saved(row, relay, stop.signal.aborted ? heldByStop : wrongKey);
    this.saved.set(row.prefix, server);
    return server;
  }
}
