import { Readable } from "node:stream";
import type { HttpBindings } from "@hono/node-server";
import type { HonoRequest } from "hono";
import { Authority } from "../../contract/accounts.js";
import { refusal } from "../../contract/errors.js";
import { parseExact } from "../../contract/exact-json.js";
import { requireFewValues } from "../../contract/json-values.js";
import { limits } from "../../contract/limits.js";
import type { WorkspaceRef } from "../../contract/workspaces.js";
import { authorize, type Principal } from "../../core/accounts/principal.js";
import { asRefusal } from "../../core/failures.js";
import type { WorkspaceRow } from "../../core/store/schema.js";
import type { Services } from "../services.js";
import { actionOf, detailOf, isAudited, madeBy } from "./audited.js";
import { worksDuringStop } from "./during-stop.js";
import { bearerOf, bytesOf, parseInput, readJson } from "./input.js";
import type { Route } from "./route.js";

/** What the server's own tools pass to `fetch`, in place of a token. */
export interface InProcess {
  identify(): Promise<Principal>;
}

export type Bindings = Partial<InProcess & HttpBindings>;

/** Every route takes these steps, in this order: who asks, for which workspace, whether they may, and only then what. */
export async function answerTo(
  route: Route,
  request: HonoRequest,
  services: Services,
  bindings: Bindings = {},
): Promise<unknown> {
  const { core, addresses } = services;
  const { incoming, outgoing, identify } = bindings;
  const query = request.query();
  const parse = route.passesOn && parseExact;
  const fields = route.method === "get" || route.upload ? query : await readJson(request.raw, limits.bodyBytes, parse);
  const { user_id, identity_token, biscuit } = parseInput(Authority, { ...query, ...fields });
  // The narrowest token decides. Once it is refused, no broader one is tried.
  const principal = await (identify?.() ??
    core.credentials.authenticate(biscuit || identity_token || bearerOf(request.header("authorization"))));
  const params = request.param() as Record<string, string>;
  const given = { ...fields, ...params };
  const deed = () => ({ principal, address: incoming && addresses.clientOf(incoming), action: actionOf(route) });

  let workspace: WorkspaceRow | undefined;
  let upload: Readable | undefined;
  try {
    if (user_id && user_id !== principal.accountId) {
      throw refusal("not_authorized", { detail: "user_id is not the account of this credential." });
    }
    if (params.id !== undefined) workspace = await core.workspaces.find(principal.accountId, params.id);
    authorize(principal, route.action, workspace);
    if (!worksDuringStop(route)) core.stop.requireLifted();
    if (!route.passesOn) requireFewValues(fields);
    const input = parseInput(route.input, given, route.invalid);
    // What can take long ends with its credential, though not with a short-lived token that was good at its start.
    if (outgoing && !outgoing.closed && (route.method === "get" || route.stream || route.upload || route.download)) {
      outgoing.once(
        "close",
        core.credentials.whenOver({ ...principal, expiresAtMs: undefined }, () => outgoing.destroy()),
      );
    }
    const answer = await route.handle({
      ...services,
      principal,
      input,
      params,
      workspace: workspace as undefined,
      origins: addresses.handedTo(request.header("host")),
      host: request.header("host"),
      signal: request.raw.signal,
      body: () => (upload ??= Readable.from(bytesOf(request.raw, incoming), { objectMode: false })),
    });
    if (isAudited(route)) {
      const subject = workspace ?? (answer as { workspace?: WorkspaceRef }).workspace;
      await core.audit.record({ ...deed(), workspace: subject, detail: detailOf({ ...madeBy(answer), ...given }) });
    }
    return answer;
  } catch (error) {
    const { status, code: refused } = asRefusal(error);
    if (isAudited(route) || status === 403)
      await core.audit.record({ ...deed(), workspace, detail: detailOf(given), refused });
    throw error;
  } finally {
    // The rest of a refused upload is drained only once its reader has let go.
    upload?.destroy();
  }
}
