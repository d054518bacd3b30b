import { openBucket } from "../home-backups.js";
import type { FleetSettings } from "../settings/fleet.js";
import { cautionsAbout } from "../settings/listening.js";
import type { Settings } from "../settings/settings.js";
import { checkFit } from "./lead-row.js";
import { replicaSettings } from "./replica-settings.js";
import { databaseOf, Session } from "./session.js";

/** What `coppice doctor` tries in a replica's pod, which runs no workspace. None of it writes. */
export function fleetChecks(settings: Settings, fleet: FleetSettings) {
  const given = () => replicaSettings(settings, fleet);
  return {
    settings() {
      given();
      const what = `An API replica of the fleet ${fleet.name}. For its nodes, run \`coppice nodes\`.`;
      return [what, ...cautionsAbout(settings)].join("\n");
    },
    async database() {
      const { databaseUrl, fleetKey } = given();
      const session = await Session.openOrExplain(databaseOf(databaseUrl, fleet.leaseMs));
      const row = await checkFit(session, fleetKey).finally(() => session.end());
      const lead = row?.place
        ? `The last replica to take the lead is at ${row.place.host}.`
        : "No replica has led yet.";
      return `${session.database.name} answers. ${lead}`;
    },
    async storage() {
      await (await openBucket(given().blobUrl)).list("backups").catch((error: NodeJS.ErrnoException) => {
        throw new Error(
          `The storage cannot be listed: ${error.message || error.code}. Check COPPICE_BLOB_URL and its keys.`,
        );
      });
      return "It answers, and takes these keys.";
    },
  };
}
