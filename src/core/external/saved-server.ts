import type { Access, SavedServer } from "../../contract/external.js";
import type { Principal } from "../accounts/principal.js";
import type { Relay } from "./relay.js";
import { type ExternalServerRow, type Outline, shownLine, wrongKey } from "./rows.js";

/** A row, read once, with its connection. */
export class Saved {
  readonly outline: Outline;
  private readonly access: Access;

  constructor(
    readonly row: ExternalServerRow,
    /** Absent while it is disabled, cannot be decrypted, or is held by the emergency stop. */
    readonly relay: Relay | undefined,
    readonly whyNoRelay = wrongKey,
  ) {
    this.outline = JSON.parse(row.outline);
    this.access = JSON.parse(row.access);
  }

  serves({ actions, ofAdministrator, accountId }: Principal): boolean {
    const { access } = this;
    if (!this.row.enabled || !actions.includes("external.use")) return false;
    return Array.isArray(access) ? access.includes(accountId) : access === "everyone" || ofAdministrator;
  }

  view(): SavedServer {
    const { row, outline, relay, access } = this;
    return {
      name: row.name,
      prefix: row.prefix,
      ...outline,
      ...shownLine(outline),
      enabled: Boolean(row.enabled),
      access,
      ...this.condition(),
      tool_count: relay?.listing?.tools.size ?? 0,
      left_out: relay?.listing?.leftOut ?? [],
    };
  }

  private condition(): Pick<SavedServer, "state" | "error"> {
    const { row, relay } = this;
    if (!row.enabled) return { state: "disabled", error: null };
    if (!relay) return { state: "down", error: this.whyNoRelay };
    if (relay.listing) return { state: "up", error: null };
    return relay.trouble ? { state: "down", error: relay.trouble } : { state: "connecting", error: null };
  }
}
