import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { FsckReport } from "../../contract/fsck.js";
import { refOf } from "../../core/workspaces/views.js";
import { homeFaults } from "../home-faults.js";
import { route } from "./route.js";

export const fsckRoutes = [
  route({
    method: "post",
    path: "/server/fsck",
    summary: "Check the rows against the layers and the rest of the home",
    action: "server.configure",
    input: Authority.extend({
      repair: z.boolean().nullish().describe("Also mend what can be mended with no loss."),
      recover: z.string().max(100).nullish().describe("First make a workspace of this layer, one of `set_aside`."),
    }),
    answer: FsckReport,
    handle: async ({ core, home, settings, principal, input }) => {
      const recovered = input.recover
        ? await core.olderDatabase.recover(principal.accountId, input.recover)
        : undefined;
      const report = await core.fsck.run(
        input.repair ?? false,
        // A replica's home holds nothing that is kept.
        settings.fleet ? [] : homeFaults(home, Boolean(settings.storage.databaseUrl), settings.secretsKeyFile),
      );
      return { ...report, ...(recovered && { recovered: refOf(recovered) }) };
    },
  }),
];
