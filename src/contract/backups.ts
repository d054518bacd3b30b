import { z } from "zod";

export const Backup = z
  .object({
    id: z.string().describe("Its time, and the id of its home."),
    created_at_ms: z.int().describe("The instant that its rows are of."),
    workspaces: z.int(),
    uploaded_bytes: z.int().describe("What it added to the storage."),
    omissions: z.array(z.string()).describe("What it could not take, in words. A whole backup has none."),
  })
  .meta({ id: "Backup" });
export type Backup = z.infer<typeof Backup>;

export const BackupFailure = z.object({
  at_ms: z.int(),
  error: z.string().describe("`backup_incomplete` if the rest was stored, or else `backup_failed`."),
});
export type BackupFailure = z.infer<typeof BackupFailure>;
