import { z } from "zod";
import { HostPattern } from "./hosts.js";
import { limits } from "./limits.js";
import { presetNames } from "./secret-terms.js";

const ownVariables = /^(PATH|HOME|PWD|GIT_CONFIG_.*|(https?|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE)$/i;

const SecretName = z
  .string()
  .max(128)
  .regex(/^[A-Za-z_]\w*$/, "is no name for a variable")
  .refine((name) => !ownVariables.test(name), "is a variable that workspaces need for themselves");

const Reference = z.union([
  z.strictObject({ variable: z.string().min(1) }),
  z.strictObject({ file: z.string().regex(/^\//, "is no absolute path") }),
]);
export type Reference = z.infer<typeof Reference>;

export const SecretSource = z.object({
  value: z.string().nullish().describe(`Up to ${limits.secretBytes} bytes.`),
  reference: Reference.nullish().describe(
    "In place of `value`, for an administrator: a variable or a file of the server's.",
  ),
});
export type SecretSource = z.infer<typeof SecretSource>;

const few = <Item extends z.ZodType>(item: Item) => z.array(item).max(100).nullish();

export const SecretRequest = SecretSource.extend({
  name: SecretName,
  hosts: few(HostPattern).describe("Where the broker puts the value in. With no port, 443."),
  preset: z
    .enum(presetNames)
    .nullish()
    .describe("Gives hosts, unless they are given, and sets the service's tools up."),
  methods: few(
    z
      .string()
      .toUpperCase()
      .regex(/^[A-Z-]{1,20}$/, "is no HTTP method"),
  ),
  paths: few(
    z
      .string()
      .max(1000)
      .regex(/^\/[!-~]*$/, "is no path that starts with a slash"),
  ).describe("Prefixes."),
  username: z
    .string()
    .regex(/^[\w.@+-]{1,200}$/, "holds a character that a user name cannot have")
    .nullish()
    .describe("What git sends with it."),
  written: z.boolean().nullish().describe("Give workspaces the real value, which they can then read and leak."),
  file: z
    .string()
    .max(1000)
    .regex(/^~?\/\P{Cc}*[^/\p{Cc}]$/u, "is no file's path from / or ~/")
    .nullish()
    .describe("Write it to this file; the variable then holds the path."),
  replace: z.boolean().nullish(),
});
export type SecretRequest = z.input<typeof SecretRequest>;

export const Terms = z.object({
  kind: z.enum(["brokered", "written"]),
  hosts: z.array(z.string()),
  methods: z.array(z.string()),
  paths: z.array(z.string()),
  preset: z.enum(presetNames).nullable(),
  username: z.string().nullable(),
  file: z.string().nullable(),
});
export type Terms = z.infer<typeof Terms>;

export const Secret = Terms.extend({
  name: z.string(),
  readable_by_workspace: z.boolean(),
  by_reference: z.boolean(),
  created_at_ms: z.int(),
  rotated_at_ms: z.int().nullable(),
}).meta({ id: "Secret" });
export type Secret = z.infer<typeof Secret>;

export const StaleService = z.object({ workspace_id: z.string(), workspace: z.string(), service: z.string() });
export type StaleService = z.infer<typeof StaleService>;

export type SecretChange = Secret & {
  /** The services that run, and follow the change only once they are restarted. */
  stale_services: StaleService[];
};
