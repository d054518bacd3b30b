import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { FsckReport } from "../../contract/fsck.js";
import { homeFaults } from "../home-faults.js";
import { route } from "./route.js";

export const fsckRoutes = [
  route({
    method: "post",
    path: "/server/fsck",
    summary: "Check the rows against the layers and the rest of the home",
    action: "server.configure",
    input: Authority.extend({ repair: z.boolean().nullish().describe("Also mend what can be mended with no loss.") }),
    answer: FsckReport,
    handle: ({ core, home, settings, input }) =>
      core.fsck.run(
        input.repair ?? false,
        // A replica's home holds nothing that is kept.
        settings.fleet ? [] : homeFaults(home, Boolean(settings.storage.databaseUrl), settings.secretsKeyFile),
      ),
  }),
];
