import { html } from "hono/html";
import { page } from "../pages.js";

export function signInPage(action: string, problem?: string): string {
  return page(
    "Sign in",
    html`${problem && html`<p role="alert">${problem}</p>`}
<p>Run <code>coppice open</code> in a terminal, or paste a credential. On the server's machine, yours is in
<code>owner.token</code> in Coppice's home, <code>~/.coppice</code> by default.</p>
<form method="post" action="${action}">
  <input name="credential" type="password" aria-label="Credential" placeholder="cpc_…" required autofocus>
  <button>Sign in</button>
</form>`,
  );
}
