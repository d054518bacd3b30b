import { Authority } from "../../contract/accounts.js";
import { NodeList } from "../../contract/nodes.js";
import { route } from "./route.js";

export const nodeRoutes = [
  route({
    method: "get",
    path: "/nodes",
    summary: "The machines that run workspaces. Outside a fleet there is one",
    action: "server.configure",
    input: Authority,
    answer: NodeList,
    handle: async ({ core }) => ({ nodes: await core.nodes.list() }),
  }),
];
