// A stdio MCP server that costs next to nothing, so that what is measured is the proxy in front of it.
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { message: { type: "string" } } };
const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "echo", version: "1" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools: [{ name: "echo", inputSchema }] }),
  "tools/call": (params) => ({ content: [{ type: "text", text: params.arguments.message }] }),
};

createInterface(process.stdin).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const answer = results[method]
    ? { result: results[method](params) }
    : { error: { code: -32601, message: "No such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
