import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { refusal } from "../../contract/errors.js";
import { stringifyExact } from "../../contract/exact-json.js";
import { CallEvent, ExternalTool, SavedServer, SaveServer, ServerEdit, ServerTest } from "../../contract/external.js";
import { callStream } from "./external-call-stream.js";
import { route } from "./route.js";

const OneServer = z.object({ server: SavedServer });
const action = "external.manage";
const nameIn = (params: Record<string, string>) => params.server as string;

export const externalRoutes = [
  route({
    method: "get",
    path: "/external-servers",
    summary: "The saved external MCP servers, each with its state",
    action,
    input: Authority,
    answer: z.object({ servers: z.array(SavedServer) }),
    handle: async ({ core }) => ({ servers: core.external.list() }),
  }),
  route({
    method: "post",
    path: "/external-servers",
    summary: "Save an external server, and wait briefly for its first connection",
    action,
    input: SaveServer,
    answer: OneServer,
    status: 201,
    handle: async ({ core, input }) => ({ server: await core.external.add(input) }),
  }),
  route({
    method: "post",
    path: "/external-servers/test",
    summary: "Try a server without saving it; the body is as for saving one",
    action,
    input: z.looseObject({}),
    answer: ServerTest,
    handle: ({ core, input }) => core.external.test(input),
  }),
  route({
    method: "post",
    path: "/external-servers/:server/edit",
    summary: "Change, enable or disable a saved server",
    action,
    input: ServerEdit,
    answer: OneServer,
    handle: async ({ core, params, input }) => ({ server: await core.external.edit(nameIn(params), input) }),
  }),
  route({
    method: "post",
    path: "/external-servers/:server/test",
    summary: "Try a saved server, on a connection of its own; changes in the body are tried, and not saved",
    action,
    input: ServerEdit,
    answer: ServerTest,
    handle: ({ core, params, input }) => core.external.testSaved(nameIn(params), input),
  }),
  route({
    method: "post",
    path: "/external-servers/:server/remove",
    summary: "Stop a saved server and forget it",
    action,
    input: Authority,
    answer: z.object({ removed: z.string() }),
    handle: ({ core, params }) => core.external.remove(nameIn(params)).then(() => ({ removed: nameIn(params) })),
  }),
  route({
    method: "get",
    path: "/external-tools",
    summary: "The tools of the external servers that are up, and that this credential may use",
    action: "external.use",
    input: Authority,
    answer: z.object({ tools: z.array(ExternalTool) }),
    async handle({ core, principal }) {
      const tools = await core.external.toolsFor(principal).list();
      return new Response(stringifyExact({ tools }), { headers: { "content-type": "application/json" } });
    },
  }),
  route({
    method: "post",
    path: "/external-tools/call",
    summary: "Call an external tool; dropping the stream cancels the call",
    action: "external.use",
    input: z.object({ tool: z.string(), arguments: z.record(z.string(), z.unknown()).default({}) }),
    answer: CallEvent,
    passesOn: true,
    stream: true,
    async handle({ core, settings, principal, input }) {
      const timeoutMs = core.external.timeoutOf(principal, input.tool);
      if (!timeoutMs) throw refusal("tool_not_found");
      const tools = core.external.toolsFor(principal);
      return callStream((options) => tools.call(input.tool, input.arguments, options), timeoutMs, settings);
    },
  }),
];
