import type { Context } from "hono";
import { textStart } from "../../contract/cut.js";
import { refusal } from "../../contract/errors.js";
import { roles } from "../../contract/roles.js";
import { connectorLimits, sessionKey } from "../../contract/sign-in-terms.js";
import { hashOf } from "../../core/accounts/tokens.js";
import { isSameOrigin } from "../addresses.js";
import { readText } from "../api/input.js";
import { redirect, show } from "../pages.js";
import type { Services } from "../services.js";
import { onwardOf } from "../sign-in/door.js";
import { cookieOwnerOf, sessionCookie, visitorOf } from "../sign-in/session-cookie.js";
import type { Issuer } from "./issuers.js";
import { consentPage } from "./pages.js";
import { resourceOf, scope } from "./resource.js";

const over = () => refusal("sign_in_failed", { detail: "This request was answered already, or has expired." });

/** Asks the person, every time: anyone can register a client under any name. */
export function consent(services: Services) {
  const { users, audit, signIn } = services.core;
  const onward = ({ req }: Context) => onwardOf({ next: req.path });
  /** Ties an answer to the page that was shown: to this request, and to the account that it named. */
  const proofOf = (context: Context) => hashOf(`${sessionCookie(services, context).value} ${context.req.path}`);

  async function pending({ req }: Context, { provider }: Issuer) {
    const interaction = await provider.Interaction.find(req.param("request") ?? "");
    const clientId = String(interaction?.params.client_id);
    const client = interaction && (await provider.Client.find(clientId).catch(() => undefined));
    if (!interaction || !client) throw over();
    const asker = {
      name: client.clientName ?? "An unnamed client",
      document: clientId.includes(":") ? new URL(clientId) : undefined,
      returnsTo: new URL(String(interaction.params.redirect_uri)),
    };
    return { interaction, clientId, asker };
  }

  async function ask(context: Context, issuer: Issuer): Promise<Response> {
    const principal = await cookieOwnerOf(services, context);
    if (!principal) return redirect(`/signin${onward(context)}`);
    const { asker } = await pending(context, issuer);
    const { name } = await users.find(principal.accountId);
    return show(consentPage(asker, name, proofOf(context), onward(context)));
  }

  async function decide(context: Context, issuer: Issuer): Promise<Response> {
    const { req } = context;
    const { provider, address, send } = issuer;
    const forged = () => refusal("origin_not_allowed", { detail: "That answer did not come from the consent page." });
    if (!isSameOrigin(req.header("origin"), req.header("host"))) throw forged();
    const form = new URLSearchParams(await readText(req.raw, connectorLimits.bodyBytes));
    const principal = await visitorOf(services, context, form.get(sessionKey.field));
    if (!principal) return redirect(`/signin${onward(context)}`);
    if (hashOf(form.get("proof") ?? "") !== hashOf(proofOf(context))) throw forged();
    const role = roles.find((role) => role === form.get("role"));
    if (!role) throw refusal("invalid_request", { detail: `The role must be one of ${roles.join(", ")}.` });

    const { interaction, clientId, asker } = await pending(context, issuer);
    if (!(await signIn.records.spend("Interaction", interaction.uid))) throw over();
    const name = `${asker.name} (${asker.returnsTo.host || asker.returnsTo.protocol})`;
    const deed = { principal, address, action: "connectors.consent" };
    const detail = { name, client_id: textStart(clientId, 200) };
    if (form.get("decision") === "allow") {
      const { accountId } = principal;
      const grant = new provider.Grant({ accountId, clientId });
      grant.jti = await signIn.connectors.grant(principal, name, role);
      grant.addResourceScope(resourceOf(provider.issuer), scope);
      interaction.result = { login: { accountId }, consent: { grantId: await grant.save() } };
      await audit.record({ ...deed, detail: { ...detail, role, connector: grant.jti } });
    } else {
      interaction.result = { error: "access_denied", error_description: "The person did not allow it." };
      await audit.record({ ...deed, detail, refused: "access_denied" });
    }
    await interaction.persist();
    const headers = { accept: "text/html", cookie: `_interaction_resume=${interaction.uid}` };
    return send({ path: `/oauth/authorize/${interaction.uid}`, headers });
  }

  return { ask, decide };
}
