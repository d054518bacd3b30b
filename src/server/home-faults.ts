import { chmodSync, statSync } from "node:fs";
import type { Fault } from "../core/fsck/fault.js";
import { layoutOf } from "../sandbox/layout.js";
import type { Home } from "./home.js";

/** What is wrong with the files that hold the home's keys and its rows. */
export function homeFaults(home: Home, isPostgres: boolean, secretsKey = home.secretsKey): Fault[] {
  const losses: [string, string][] = [
    [
      isPostgres ? home.postgresId : home.database,
      "the next start will refuse this home. Export every workspace now, while this server runs",
    ],
    [home.format, "the next start writes it anew"],
    [home.ownerToken, "the next start gives the first account a new credential"],
    [home.signingKey, "the next start ends all biscuits and identity tokens"],
    [layoutOf(home.dir, "root").authorityFile, "the next start makes another, which running workspaces do not trust"],
    [secretsKey, "every secret must be given its value anew"],
    [home.encryptionKey, "external servers' variables and headers must be saved anew"],
  ];
  return losses.flatMap(([file, loss]): Fault[] => {
    const stat = statSync(file, { throwIfNoEntry: false });
    if (!stat)
      return [
        { kind: "missing_file", detail: `${file} is gone.`, remedy: `Restore it from a backup, or else ${loss}.` },
      ];
    // A key that is kept elsewhere has the mode that its keeper chose.
    if (!(stat.mode & 0o077) || !file.startsWith(`${home.dir}/`)) return [];
    return [
      {
        kind: "exposed_file",
        detail: `${file} has the mode ${(stat.mode & 0o777).toString(8)}, which opens it to other users.`,
        remedy: "A repair makes it 600.",
        repair: () => chmodSync(file, 0o600),
      },
    ];
  });
}
