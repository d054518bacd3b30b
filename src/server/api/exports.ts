import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { exportMediaType } from "../../contract/exports.js";
import { Name, WorkspaceRef } from "../../contract/workspaces.js";
import { refOf } from "../../core/workspaces/views.js";
import { reported } from "../refusals.js";
import { route } from "./route.js";

export const exportRoutes = [
  route({
    method: "get",
    path: "/workspaces/:id/export",
    summary: "A workspace's present files and its services, as one file",
    // Like a fork, it takes a snapshot and carries off the services' variables.
    action: "workspace.fork",
    input: Authority,
    answer: z.never(),
    download: exportMediaType,
    async handle({ core, workspace, log }) {
      const chunks = await core.exports.export(workspace);
      const body = new ReadableStream<Uint8Array>(
        {
          async pull(stream) {
            const { done, value } = await chunks.next().catch((error) => Promise.reject(reported(error, log)));
            if (done) stream.close();
            else stream.enqueue(value);
          },
          cancel: async () => void (await chunks.return(undefined)),
        },
        // So that an answer which is never read, as to HEAD, holds no layers.
        { highWaterMark: 0 },
      );
      const headers = {
        "content-type": exportMediaType,
        "content-disposition": `attachment; filename="${workspace.name}.coppice"`,
      };
      return new Response(body, { headers });
    },
  }),
  route({
    method: "post",
    path: "/imports",
    summary: "Create a workspace from an export",
    action: "workspace.create",
    input: Authority.extend({
      name: Name.optional().describe("Default: the name that it was exported under."),
      drop_owners: z.stringbool().optional().describe("Where workspaces have one user, give root the files of others."),
    }),
    answer: z.object({ workspace: WorkspaceRef }),
    status: 201,
    upload: true,
    async handle({ core, principal, input, body }) {
      const workspace = await core.exports.import(principal.accountId, body(), input.name, input.drop_owners);
      return { workspace: refOf(workspace) };
    },
  }),
];
