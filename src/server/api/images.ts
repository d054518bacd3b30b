import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { parseReference } from "../../contract/image-terms.js";
import { Image, PullRequest, taskEvents } from "../../contract/images.js";
import { route } from "./route.js";
import { taskStream } from "./task-stream.js";

const Named = Authority.extend({ image: z.string() });

export const imageRoutes = [
  route({
    method: "get",
    path: "/images",
    summary: "The account's images, by name",
    action: "workspace.list",
    input: Authority,
    answer: z.object({ images: z.array(Image) }),
    handle: async ({ core, principal }) => ({ images: await core.images.list(principal.accountId) }),
  }),
  route({
    method: "post",
    path: "/images/pull",
    summary: "Pull an image from a registry. It is given up when the client leaves",
    action: "workspace.create",
    input: PullRequest,
    answer: taskEvents(Image),
    stream: true,
    async handle({ core, principal, input, ...services }) {
      parseReference(input.image);
      return taskStream(services, (task) => core.intake.pull(principal, input, task));
    },
  }),
  route({
    method: "post",
    path: "/images/import",
    summary: "Store the image in an OCI archive, or in one from `docker save`, under a name",
    action: "workspace.create",
    input: Named,
    answer: taskEvents(Image),
    upload: true,
    stream: true,
    handle: async ({ core, principal, input, body, signal, ...services }) =>
      taskStream(services, await core.intake.import(principal, input.image, body(), signal)),
  }),
  route({
    method: "post",
    path: "/images/remove",
    summary: "Remove an image's name. Workspaces and templates that lie on it stay whole",
    action: "image.manage",
    input: Named,
    answer: z.object({ image: Image }),
    handle: async ({ core, principal, input }) => ({
      image: await core.images.remove(principal.accountId, input.image),
    }),
  }),
];
