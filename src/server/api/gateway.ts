import { z } from "zod";
import { Authority } from "../../contract/accounts.js";
import { Device, OpenedSession, PairingCode, Session, SessionRequest } from "../../contract/gateway.js";
import { route } from "./route.js";

export const gatewayRoutes = [
  route({
    method: "post",
    path: "/sessions",
    summary: "Open an MCP session",
    action: "session.open",
    input: Authority.extend(SessionRequest.shape),
    answer: OpenedSession,
    status: 201,
    handle: ({ core, principal, input }) => core.sessions.open(principal, input),
  }),
  route({
    method: "get",
    path: "/sessions",
    summary: "The account's MCP sessions, oldest first",
    action: "session.manage",
    input: Authority,
    answer: z.object({ sessions: z.array(Session) }),
    handle: async ({ core, principal }) => ({ sessions: await core.sessions.list(principal.accountId) }),
  }),
  route({
    method: "post",
    path: "/sessions/:session/end",
    summary: "End an MCP session, and its event streams",
    action: "session.manage",
    input: Authority,
    answer: z.object({ session: Session }),
    handle: async ({ core: { sessions }, principal, params }) => ({
      session: await sessions.end(await sessions.owned(principal, params.session ?? "")),
    }),
  }),
  route({
    method: "post",
    path: "/pairing-codes",
    summary: "Make a code that POST /pair trades, once, for a device's token",
    action: "account.session",
    input: Authority,
    answer: PairingCode,
    status: 201,
    handle: ({ core, principal }) => core.pairing.newCode(principal),
  }),
  route({
    method: "get",
    path: "/devices",
    summary: "The account's paired devices, oldest first",
    action: "account.session",
    input: Authority,
    answer: z.object({ devices: z.array(Device) }),
    handle: async ({ core, principal }) => ({ devices: await core.pairing.devices(principal.accountId) }),
  }),
  route({
    method: "post",
    path: "/devices/:device/revoke",
    summary: "Revoke a paired device, and all that came through it",
    action: "account.session",
    input: Authority,
    answer: z.object({ device: Device }),
    handle: async ({ core, principal, params }) => ({
      device: await core.pairing.revoke(principal.accountId, params.device ?? ""),
    }),
  }),
];
