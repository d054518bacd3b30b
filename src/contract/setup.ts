import { z } from "zod";
import { PortShare } from "./links.js";

const Text = z.string().regex(/^[^\0]*$/, "holds a NUL character");

export const GuestUser = Text.min(1).max(256);

export const SetupRequest = z.object({
  image: z.string().nullish().describe("In place of the dev container's."),
  user: GuestUser.nullish().describe("In place of the image's or the dev container's."),
  devcontainer: z
    .union([z.boolean(), Text.min(1).max(4095)])
    .nullish()
    .describe("False to leave it aside, or its path in the repository. Default: the one in a usual place."),
  local_env: z.record(Text, Text.max(32_768)).nullish().describe("The values of the file's localEnv variables."),
  local_folder: Text.max(4095).nullish().describe("The value of its localWorkspaceFolder."),
  source: Text.max(8192)
    .nullish()
    .describe("Stands for the code, as a repository and a ref or as a tree. With it, the set-up is cached."),
});
export type SetupRequest = z.infer<typeof SetupRequest>;

const Unsupported = z.object({ key: z.string(), way_round: z.string() });
export type Unsupported = z.infer<typeof Unsupported>;

export const Setup = z
  .object({
    image: z.string(),
    user: z.string().describe("Whom commands run as."),
    home: z.string().describe("That user's. The code is in its `work`."),
    template: z.string().nullable(),
    devcontainer: z.string().nullable().describe("The file that was followed."),
    cached: z.boolean().describe("An earlier set-up with the same inputs was forked, and no command ran."),
    unsupported: z.array(Unsupported).describe("Each key of the file that had no effect."),
    notes: z.array(z.string()),
    links: z.array(PortShare).describe("For its forwardPorts."),
  })
  .meta({ id: "Setup" });
export type Setup = z.infer<typeof Setup>;
