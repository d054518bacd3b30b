import { z } from "zod";

export const Backup = z
  .object({
    id: z.string().describe("Its time, and the id of its home."),
    created_at_ms: z.int().describe("The instant that its rows are of."),
    workspaces: z.int(),
    uploaded_bytes: z.int().describe("What it added to the storage."),
    omissions: z.array(z.string()).describe("What it could not take, in words."),
  })
  .meta({ id: "Backup" });
export type Backup = z.infer<typeof Backup>;
