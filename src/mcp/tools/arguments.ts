import { z } from "zod";
import { limits } from "../../contract/limits.js";
import { defaultWaitMs } from "../command-output.js";

export const argv = z
  .array(z.string())
  .meta({ minItems: 1, description: "The program and its arguments, one to an item." });

export const setting = {
  cwd: z
    .string()
    .optional()
    .describe("Absolute, or relative to the default: ~/work if it exists, or else the image's WORKDIR or ~."),
  env: z.record(z.string(), z.string()).optional().describe("Variables to add."),
  user: z.string().optional().describe("A user of the environment. Default: root."),
};

export const timeout_ms = z.int().optional().meta({
  minimum: 1,
  maximum: limits.timeoutMs,
  description: "Kill it after this long. Default: the server's, which is 10 minutes unless configured.",
});

export const wait_ms = z
  .int()
  .min(0)
  .max(limits.timeoutMs)
  .default(defaultWaitMs)
  .describe("How long this call waits. It kills nothing. Most clients give up on a call after 60000.");

export const environments = z
  .string()
  .describe('A name or id; or several, as in "app-*" or "a,b", which skips archived ones.');

export const setupArguments = {
  image: z
    .string()
    .optional()
    .describe("An OCI image such as node:22, pulled if need be. Default: the dev container's, or host."),
  user: z.string().optional().describe("Whom commands run as, in place of the image's user. sudo does not work."),
  devcontainer: z.boolean().optional().describe("False leaves the code's devcontainer.json aside."),
};
