import { z } from "zod";
import { WorkspaceRef } from "./workspaces.js";

export const Finding = z
  .object({
    kind: z.enum([
      "database",
      "older_database",
      "missing_layer",
      "missing_snapshot",
      "missing_draft",
      "stray_draft",
      "stray_log",
      "missing_file",
      "exposed_file",
    ]),
    detail: z.string(),
    workspaces: z.array(WorkspaceRef.extend({ user: z.string() })).describe("Those that it touches, of any account."),
    state: z.enum(["repairable", "repaired", "unrepairable"]),
    remedy: z.string().describe("What a repair does, or else what a person can do."),
  })
  .meta({ id: "Finding" });
export type Finding = z.infer<typeof Finding>;

export const FsckReport = z
  .object({
    ok: z.boolean().describe("Nothing was wrong, or all of it has been repaired."),
    findings: z.array(Finding),
    set_aside: z.array(z.string()).describe("What is in the home's disk/lost+found, which Coppice never empties."),
    recovered: WorkspaceRef.optional().describe("The workspace that `recover` made."),
  })
  .meta({ id: "FsckReport" });
export type FsckReport = z.infer<typeof FsckReport>;
