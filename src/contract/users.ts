import { z } from "zod";
import { Authority } from "./accounts.js";
import { limits } from "./limits.js";
import { roles } from "./roles.js";

export const userIdPattern = /^usr_[a-z0-9]{20}$/;

const UserName = z
  .string()
  .max(254)
  .regex(/^[A-Za-z0-9][\w.@+-]*$/, "is empty, or holds something other than letters, digits and . _ @ + -")
  .refine((name) => !userIdPattern.test(name), "looks like an account's id")
  .refine((name) => !/^(administrators|everyone)$/i.test(name), "stands for a group of accounts");

export const UserRequest = Authority.extend({ name: UserName, administrator: z.boolean().nullish() });

export const UserChange = Authority.extend({
  user: z.string(),
  administrator: z.boolean().nullish(),
  disabled: z.boolean().nullish().describe("Refuses all its tokens and pauses its workspaces. Nothing is deleted."),
});

export const User = z
  .object({
    user_id: z.string(),
    name: z.string(),
    administrator: z.boolean(),
    created_at_ms: z.int(),
    disabled_at_ms: z.int().nullable(),
  })
  .meta({ id: "User" });
export type User = z.infer<typeof User>;

export const UserWithCredential = User.extend({ credential: z.string().describe("Shown this once.") });
export type UserWithCredential = z.infer<typeof UserWithCredential>;

export const KeyRequest = z.object({
  role: z.enum(roles),
  workspaces: z
    .array(z.string())
    .min(1, "is empty; leave it out for a key to every workspace")
    .max(limits.workspacesInKey)
    .nullish()
    .describe("Names or ids. The key reaches these and the forks made with it. Left out, it reaches all."),
  expires_in_ms: z.int().min(1).max(limits.lifetimeMs).nullish(),
  label: z.string().max(200).nullish(),
});
export type KeyRequest = z.infer<typeof KeyRequest>;

export const Key = z
  .object({
    key_id: z.string(),
    role: z.enum(roles),
    label: z.string().nullable(),
    workspaces: z.array(z.object({ id: z.string(), name: z.string() })).nullable(),
    created_at_ms: z.int(),
    used_at_ms: z.int().nullable().describe("To the minute."),
    expires_at_ms: z.int().nullable(),
  })
  .meta({ id: "Key" });
export type Key = z.infer<typeof Key>;

export const CreatedKey = Key.extend({ key: z.string().describe("Shown this once.") });
export type CreatedKey = z.infer<typeof CreatedKey>;
