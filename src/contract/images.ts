import { z } from "zod";
import { Authority } from "./accounts.js";

export const Image = z
  .object({
    name: z.string(),
    digest: z.string().describe("Of its manifest, or of the index that its name led to."),
    source: z.enum(["registry", "archive"]),
    size_bytes: z.int().describe("Unpacked. Images with the same layers share them."),
    user: z.string(),
    workdir: z.string().nullable(),
    created_at_ms: z.int().describe("When it was pulled or imported."),
  })
  .meta({ id: "Image" });
export type Image = z.infer<typeof Image>;

const Secret = z.string().max(32_768);

const RegistryCredentials = z.object({
  username: Secret.optional(),
  password: Secret.optional(),
  identity_token: Secret.optional(),
});
export type RegistryCredentials = z.infer<typeof RegistryCredentials>;

export const PullRequest = Authority.extend({
  image: z.string().describe("A reference, as Docker takes it."),
  credentials: RegistryCredentials.nullish().describe("For this pull alone. They are not stored."),
  insecure: z.boolean().nullish().describe("Accept plain HTTP, or any certificate. On loopback that is the default."),
});
export type PullRequest = z.infer<typeof PullRequest>;

export const Template = z
  .object({
    name: z.string().describe("Another account's is USER/NAME."),
    owner: z.string(),
    own: z.boolean(),
    shared: z.boolean().describe("Every account of the server can create from it."),
    cache: z.boolean().describe("It is a dev container's set-up, kept for the next create with the same inputs."),
    description: z.string().nullable(),
    image: z.string(),
    services: z.array(z.string()),
    secrets: z.array(z.string()).describe("The names of those that its workspace had. None comes with it."),
    created_at_ms: z.int(),
  })
  .meta({ id: "Template" });
export type Template = z.infer<typeof Template>;

const TaskProgress = z.object({
  message: z.string(),
  done_bytes: z.int().optional(),
  total_bytes: z.int().optional(),
});
export type TaskProgress = z.infer<typeof TaskProgress>;

/** The lines of a request that takes long. The last is `task.end` or `task.refused`. */
export const taskEvents = <Result extends z.ZodType>(result: Result) =>
  z.discriminatedUnion("ev", [
    TaskProgress.extend({ ev: z.literal("task.progress") }),
    z.object({ ev: z.literal("task.out"), fd: z.literal([1, 2]), data_b64: z.string() }),
    z.object({ ev: z.literal("task.keepalive") }),
    z.object({ ev: z.literal("task.end"), result }),
    z.object({
      ev: z.literal("task.refused"),
      status: z.int(),
      refusal: z.looseObject({ error: z.string(), remedy: z.string() }),
    }),
  ]);
export type TaskEvent<Result> = z.infer<ReturnType<typeof taskEvents<z.ZodType<Result>>>>;
