import { z } from "zod";
import { WorkspaceRef } from "./workspaces.js";

export const Label = z
  .string()
  .min(1)
  .max(200)
  .regex(/^\P{Cc}*$/u, "holds a control character");

export const Snapshot = z
  .object({
    id: z.string(),
    workspace_id: z.string().describe("Another workspace's, for the snapshot that a fork was made from."),
    label: z.string().nullable(),
    cause: z.enum([
      "request",
      "command",
      "pause",
      "idle",
      "fork",
      "rewind",
      "crash",
      "export",
      "import",
      "prune",
      "template",
      "backup",
    ]),
    log_seq: z.int(),
    created_at_ms: z.int(),
    head: z.boolean().describe("The workspace's files are this snapshot's, with whatever it has written since."),
  })
  .meta({ id: "Snapshot" });
export type Snapshot = z.infer<typeof Snapshot>;

export const Rewound = z
  .object({ snapshot: Snapshot, saved: Snapshot.describe("The files from before. Rewind to it to undo this.") })
  .meta({ id: "Rewound" });
export type Rewound = z.infer<typeof Rewound>;

export const DiskUsage = z
  .object({
    total_bytes: z.int().describe("Each byte counted once."),
    workspaces: z.array(
      z.object({
        workspace: WorkspaceRef,
        own_bytes: z.int().describe("What deleting it would free, its history included."),
        shared_bytes: z.int().describe("What it has in common with relatives."),
      }),
    ),
  })
  .meta({ id: "DiskUsage" });
export type DiskUsage = z.infer<typeof DiskUsage>;
