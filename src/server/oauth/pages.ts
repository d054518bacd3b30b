import { html } from "hono/html";
import { type Role, roles } from "../../contract/roles.js";
import { isLoopback } from "../../contract/settings.js";
import { page } from "../pages.js";
import { signOutForm } from "../sign-in/pages.js";
import { keyField } from "../sign-in/session-key.js";

interface Asker {
  name: string;
  /** Its metadata document, if it has one. */
  document: URL | undefined;
  returnsTo: URL;
}

const powers: Record<Role, string> = {
  viewer: "Reads your workspaces' files, output and history.",
  collaborator:
    "Also makes, forks and archives workspaces, changes files, runs commands, and uses your secrets and external tools.",
  owner: "Also opens and revokes links to your apps.",
};

export function consentPage({ name, document, returnsTo }: Asker, account: string, proof: string, onward: string) {
  const isLocal = !/^https?:$/.test(returnsTo.protocol) || isLoopback(returnsTo.hostname);
  const choice = (role: Role) =>
    html`<label><input type="radio" name="role" value="${role}" ${role === "collaborator" && "checked"}>
<span><strong>${role}</strong> ${powers[role]}</span></label>`;
  return page(
    `Connect ${name}?`,
    html`<p>It asks to use Coppice as <strong>${account}</strong>, until you revoke it with
<code>coppice connectors revoke</code>. Allow it only if you began connecting it just now.</p>
<p>${
      document
        ? html`It is described by <strong>${document.host}</strong>, at <code>${document.href}</code>.`
        : "It chose that name itself, and nobody has checked it."
    }</p>
<p>Access goes to <strong>${isLocal ? "a program on this computer" : returnsTo.host}</strong>, at
<code>${returnsTo.href}</code>.${isLocal && " Any program here could ask under that name."}</p>
<form method="post">
  <input type="hidden" name="proof" value="${proof}">
  ${keyField()}
  <fieldset><legend>What it may do</legend>${roles.map(choice)}</fieldset>
  <button class="main" name="decision" value="allow">Allow</button>
  <button name="decision" value="deny">Deny</button>
</form>
${signOutForm(onward, "Use another account")}`,
  );
}

/** For a faulty request. `answer` is the client's redirect URI, with the error in its query or its fragment. */
export function returnPage(answer: URL): string {
  const { error, error_description = error } = Object.fromEntries(
    new URLSearchParams(answer.hash.slice(1) || answer.search),
  );
  return page(
    "Cannot connect",
    html`<p role="alert">The client's request was refused: ${error_description} (${error}).</p>
<a class="button" href="${answer.href}">Return to ${answer.host || answer.protocol}</a>`,
  );
}

export function cannotConnectPage(problem: string, cause = ""): string {
  return page(
    "Cannot connect",
    html`<p role="alert">${problem} ${cause}</p>
<p>Start again from the client. If that fails too, remove Coppice from it and add it anew.</p>`,
  );
}
