import { html } from "hono/html";
import type { PairingCode } from "../../contract/gateway.js";
import { page, prose } from "../pages.js";
import { keyField } from "./session-key.js";

/** `query` says where to go afterwards. `provider` is the name of the team's OpenID provider, if there is one. */
export function signInPage(query: string, provider: string | undefined, problem?: string): string {
  return page(
    "Sign in",
    html`${problem && html`<p role="alert">${prose(problem)}</p>`}
${provider && html`<a class="button main" href="/signin/provider${query}">Continue with ${provider}</a><p class="or">or</p>`}
<form method="post" action="/signin${query}">
  <label for="credential">Credential or pairing code</label>
  <input id="credential" name="credential" type="password" placeholder="cpc_… or 123456" autocomplete="current-password"
    required ${!provider && "autofocus"}>
  <button ${!provider && html`class="main"`}>Sign in</button>
</form>
<footer>In a terminal, <code>coppice open</code> signs this browser in, and <code>coppice pair</code> prints a code.
The first account's credential is in <code>~/.coppice/owner.token</code> on the server.</footer>`,
  );
}

/** Goes on at once, with the session's key. A browser that has just signed in is given that key here. */
export const onwardPage = (query: string, newKey?: string) =>
  page("Signing in…", html`<form method="post" action="/signin${query}">${keyField({ newKey, submit: true })}</form>`);

export const confirmationPage = (code: string, query: string) =>
  page(
    "Sign in with this URL?",
    html`<p>Another page sent you here. Continue only if you made this URL yourself, with <code>coppice open</code>:
you will be signed in as whoever did.</p>
<form method="post" action="/signin${query}">
  <input type="hidden" name="credential" value="${code}">
  <button class="main">Continue</button>
  <a class="button" href="/signin${query}">Cancel</a>
</form>`,
  );

export const signOutForm = (query = "", label = "Sign out") =>
  html`<footer><form method="post" action="/signout${query}"><button class="quiet">${label}</button></form></footer>`;

export const signOutPage = () =>
  page(
    "Sign out",
    html`<p>Links will no longer open in this browser. Keys and connectors stay as they are.</p>
<form method="post" action="/signout"><button class="main">Sign out</button></form>`,
  );

export function signedInPage(name: string, origin: string): string {
  return page(
    "You are signed in",
    html`<p>This browser is signed in as <strong>${name}</strong>, and workspaces' links open in it. Make one with
<code>coppice expose NAME PORT</code>.</p>
<p>To connect claude.ai, ChatGPT or another MCP client, give it <code>${origin}/mcp</code>.</p>
<p><a class="button main" href="/">Open the dashboard</a></p>
<form method="post" action="/signin/pairing-code">${keyField()}<button>Get a code for the command line</button></form>
${signOutForm()}`,
  );
}

export function pairingCodePage({ code, expires_at_ms }: PairingCode, origin: string): string {
  return page(
    "Your pairing code",
    html`<p><output>${code}</output></p>
<p>Run <code>coppice login ${origin}</code> and enter it. It is good once, for
${Math.ceil((expires_at_ms - Date.now()) / 60_000)} min. Whoever enters it acts as you, so give it to nobody.</p>
<p><a href="/signin">Back</a></p>`,
  );
}
