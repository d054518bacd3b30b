import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { Connector } from "../../contract/sign-in.js";
import { route } from "./route.js";

export const connectorGrantRoutes = [
  route({
    method: "get",
    path: "/connectors",
    summary: "The remote connectors that the account has let in, oldest first",
    action: "key.manage",
    input: Authority,
    answer: z.object({ connectors: z.array(Connector) }),
    handle: async ({ core, principal }) => ({ connectors: await core.signIn.connectors.list(principal.accountId) }),
  }),
  route({
    method: "post",
    path: "/connectors/:connector/revoke",
    summary: "Revoke a remote connector, its tokens and its open calls",
    action: "key.manage",
    input: Authority.extend({ connector: z.string() }),
    answer: Connector,
    handle: ({ core, principal, input }) => core.signIn.connectors.revoke(principal.accountId, input.connector),
  }),
];
