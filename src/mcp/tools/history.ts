import { z } from "zod";
import { toEach } from "../each.js";
import { tool } from "../tool.js";
import { environments } from "./arguments.js";

const snapshotEnvironment = tool({
  name: "snapshot_environment",
  title: "Take a snapshot",
  description:
    "Saves an environment's files as they are now, to go back to with rewind_environment or to fork from with " +
    "checkpoint_environment. Processes run on, and are not saved. get_environment lists snapshots.",
  input: z.strictObject({
    environment: environments,
    label: z.string().optional().describe("A name that works in place of its id."),
  }),
  annotations: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: false },
  action: "workspace.write",
  run: ({ environment, label }, context) =>
    toEach(context, environment, async (workspace) => {
      const { id } = await workspace.snapshot(label);
      return `Took the snapshot ${id}${label ? `, labelled ${JSON.stringify(label)}` : ""}.`;
    }),
});

const rewindEnvironment = tool({
  name: "rewind_environment",
  title: "Go back to a snapshot",
  description:
    "Gives an environment the files of one of its snapshots. The present files are saved first, so a rewind can be " +
    "undone. It kills all processes: services start again at the next use, and plain processes do not.",
  input: z.strictObject({
    environment: environments,
    snapshot: z.string().describe("An id or a label, from get_environment."),
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
  action: "workspace.write",
  run: ({ environment, snapshot: wanted }, context) =>
    toEach(context, environment, async (workspace) => {
      const { snapshot, saved } = await workspace.rewind(wanted);
      return (
        `The files are those of ${snapshot.id} again. To undo this, rewind to ${saved.id}. ` +
        "All processes have ended; services start again at the next use."
      );
    }),
});

export const historyTools = [snapshotEnvironment, rewindEnvironment];
