import { createHash } from "node:crypto";
import { html, raw } from "hono/html";
import { sessionKey } from "../../contract/sign-in-terms.js";

/** Keeps a new key, or else puts the kept one into the form that holds this script. */
const script = `const { dataset, parentElement: form } = document.currentScript;
if (dataset.key) localStorage.setItem("${sessionKey.item}", dataset.key);
form.elements.${sessionKey.field}.value = localStorage.getItem("${sessionKey.item}") ?? "";
if (dataset.submit) form.submit();`;

/** For a content security policy. */
export const keyScriptSource = `'sha256-${createHash("sha256").update(script).digest("base64")}'`;

/** Goes in each form that acts for the session. With `submit`, the form sends itself. */
export const keyField = ({ newKey = "", submit = false } = {}) =>
  html`<input type="hidden" name="${sessionKey.field}">
<script data-key="${newKey}" data-submit="${submit && "yes"}">${raw(script)}</script>
<noscript><p role="alert">This needs JavaScript. Turn it on, and load the page again.</p></noscript>`;
