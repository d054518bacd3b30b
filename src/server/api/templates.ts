import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { Template } from "../../contract/images.js";
import { Label } from "../../contract/snapshots.js";
import { Name } from "../../contract/workspaces.js";
import { authorize } from "../../core/accounts/principal.js";
import { route } from "./route.js";

const One = z.object({ template: Template });
const force = z.boolean().nullish().describe("Share it although it holds the value of one of the account's secrets.");

export const templateRoutes = [
  route({
    method: "get",
    path: "/templates",
    summary: "The account's templates, and those that others share, by name",
    action: "workspace.list",
    input: Authority,
    answer: z.object({ templates: z.array(Template) }),
    handle: async ({ core, principal }) => ({ templates: await core.templates.list(principal.accountId) }),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/templates",
    summary: "Save a workspace's present files, services and network policy as a template",
    action: "workspace.create",
    input: Authority.extend({
      name: Name,
      description: Label.nullish(),
      shared: z.boolean().nullish().describe("Default: as the template that is replaced, or else false."),
      replace: z.boolean().nullish(),
      force,
    }),
    answer: One,
    status: 201,
    async handle({ core, principal, workspace, input }) {
      if (input.shared || input.replace) authorize(principal, "image.manage");
      return { template: await core.templates.save(workspace, input) };
    },
  }),
  route({
    method: "post",
    path: "/templates/share",
    summary: "Let every account of the server create from a template, or stop that",
    action: "image.manage",
    input: Authority.extend({ name: z.string(), shared: z.boolean(), force }),
    answer: One,
    handle: async ({ core, principal, input }) => ({
      template: await core.templates.share(principal.accountId, input.name, input),
    }),
  }),
  route({
    method: "post",
    path: "/templates/remove",
    summary: "Remove a template. Workspaces that were made from it stay whole",
    action: "image.manage",
    input: Authority.extend({ name: z.string() }),
    answer: One,
    handle: async ({ core, principal, input }) => ({
      template: await core.templates.remove(principal.accountId, input.name),
    }),
  }),
];
