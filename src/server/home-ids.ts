import { guestIds, type Identity } from "../sandbox/layout.js";
import { findIds, mappedIds, type SubordinateIds, spanOf } from "../sandbox/subordinate-ids.js";
import { type Format, type Home, writePrivately } from "./home.js";

/** For a home whose files have owners that cannot be had. */
export function idsLost(home: Home, { uid, gid }: SubordinateIds, cure: string): Error {
  return new Error(
    `The files in ${home.dir} belong to the subordinate uids ${spanOf(uid)} and gids ${spanOf(gid)}, which the ` +
      `server cannot use. ${cure}\nNothing was changed. To start afresh, set COPPICE_HOME to another directory.`,
  );
}

/** The ids for a new keeper. A home keeps the range that it first had, and is refused without it. */
export function idsToMap(home: Home, { identity, subordinateIds: recorded }: Format): SubordinateIds | undefined {
  if (identity.mode === "root") return undefined;
  const found = findIds(recorded);
  if (recorded && !found.ids) throw idsLost(home, recorded, found.cure);
  return found.ids;
}

/** The ids that guests really get. Call it in the keeper's namespace, before any file can have one of them. */
export function adoptIds(home: Home, format: Format): Identity {
  const { identity, subordinateIds: recorded } = format;
  const mapped = identity.mode === "user" && mappedIds("self");
  if (!mapped) return identity;
  if (!recorded) writePrivately(home.format, `${JSON.stringify({ ...format, subordinateIds: mapped })}\n`);
  else if (recorded.uid !== mapped.uid || recorded.gid !== mapped.gid) {
    throw idsLost(home, recorded, "The process in keeper.json has others. End it, or restore the right format.json.");
  }
  return { ...identity, idCount: guestIds };
}
