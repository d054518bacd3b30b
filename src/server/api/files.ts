import { z } from "zod";
import {
  Edited,
  EditRequest,
  FileContent,
  FileInfo,
  FileRequest,
  Found,
  Listing,
  ListRequest,
  ReadRequest,
  SearchRequest,
  UploadRequest,
  Written,
} from "../../contract/file-messages.js";
import { route } from "./route.js";

export const fileRoutes = [
  route({
    method: "get",
    path: "/workspaces/:id/files/stat",
    summary: "What a path leads to",
    action: "workspace.read",
    input: FileRequest,
    answer: FileInfo,
    handle: ({ core, workspace, input }) => core.files.stat(workspace, input),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/files/list",
    summary: "A directory's entries, by name",
    action: "workspace.read",
    input: ListRequest,
    answer: Listing,
    handle: ({ core, workspace, input }) => core.files.list(workspace, input),
  }),
  route({
    method: "get",
    path: "/workspaces/:id/files/read",
    summary: "A range of a text file's lines, or an image",
    action: "workspace.read",
    input: ReadRequest,
    answer: FileContent,
    handle: ({ core, workspace, input }) => core.files.read(workspace, input),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/files/search",
    summary: "Find files by name, or lines by content",
    action: "workspace.read",
    input: SearchRequest,
    answer: Found,
    handle: ({ core, workspace, input }) => core.files.search(workspace, input),
  }),
  route({
    method: "post",
    path: "/workspaces/:id/files/edit",
    summary: "Replace an exact text in a file",
    action: "workspace.write",
    input: EditRequest,
    answer: Edited,
    handle: ({ core, workspace, input }) => core.files.edit(workspace, input),
  }),
  ...(
    [
      ["file", "content", "a file", "application/octet-stream", UploadRequest],
      ["directory", "archive", "a directory's contents as a tar archive", "application/x-tar", FileRequest],
    ] as const
  ).flatMap(([kind, end, what, type, Upload]) => [
    route({
      method: "post",
      path: `/workspaces/:id/files/${end}`,
      summary: `Upload ${what}. Nothing changes unless all of it arrives`,
      action: "workspace.write",
      upload: true,
      input: Upload,
      answer: Written,
      handle: ({ core, workspace, input, body }) => core.files.upload(workspace, kind, input, body()),
    }),
    route({
      method: "get",
      path: `/workspaces/:id/files/${end}`,
      summary: `Download ${what}. A failure on the way breaks the connection`,
      action: "workspace.read",
      download: type,
      input: FileRequest,
      answer: z.never(),
      handle: async ({ core, workspace, input, signal }) =>
        new Response(await core.files.download(workspace, kind, input, signal), {
          // A browser must never run a guest's file on this origin.
          headers: { "content-type": type, "content-disposition": "attachment", "x-content-type-options": "nosniff" },
        }),
    }),
  ]),
];
