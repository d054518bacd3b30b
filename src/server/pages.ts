import { html } from "hono/html";
import { keyScriptSource } from "./sign-in/session-key.js";

type Markup = ReturnType<typeof html>;

export const pageHeaders = {
  "content-type": "text/html; charset=utf-8",
  "cache-control": "no-store",
  "content-security-policy": `default-src 'none'; connect-src 'self'; script-src ${keyScriptSource}; style-src 'unsafe-inline'; frame-ancestors 'none'`,
  "x-frame-options": "DENY",
  // With `no-referrer`, the sign-in form would be sent with `Origin: null`.
  "referrer-policy": "same-origin",
};

export function page(title: string, body: Markup): string {
  return String(html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title} · Coppice</title>
<style>
  :root { color-scheme: light dark; font: 15px/1.55 system-ui, sans-serif;
    --ground: light-dark(#fbfbfa, #0d0e10); --card: light-dark(#fff, #141518); --line: light-dark(#d0d0cc, #3a3d44);
    --ink: light-dark(#1a1b1e, #ececee); --faint: light-dark(#62656c, #9b9fa8); --leaf: light-dark(#14713f, #56cf8d);
    background: var(--ground); color: var(--ink); accent-color: var(--leaf) }
  * { box-sizing: border-box }
  body { max-width: 31rem; margin: min(12vh, 12vw) auto 2rem; padding: 0 1rem; overflow-wrap: anywhere }
  header { margin: 0 .25rem .75rem; font-weight: 600; letter-spacing: .02em; color: var(--leaf) }
  main { padding: min(2rem, 6vw); border: 1px solid var(--line); border-radius: 12px; background: var(--card) }
  main > :last-child, footer form { margin-bottom: 0 }
  h1 { margin: 0 0 1rem; font-size: 1.4rem; font-weight: 600; line-height: 1.25 }
  a { color: var(--leaf) }
  code { font: .88em ui-monospace, monospace; padding: .1em .3em; border-radius: 4px; background: #8882 }
  output { font: 600 2.2rem ui-monospace, monospace; letter-spacing: .2em }
  form { display: flex; flex-wrap: wrap; gap: .6rem; margin: 1rem 0 }
  form > label, form > input, fieldset { flex: 100%; min-width: 0 }
  form > label, legend { padding: 0; font-weight: 500 }
  fieldset { margin: 0 0 .4rem; padding: 0; border: 0 }
  fieldset label { display: flex; align-items: baseline; gap: .6rem; margin-top: .5rem; cursor: pointer }
  fieldset label, form > input, button, .button { padding: .55rem .8rem; border: 1px solid var(--line);
    border-radius: 8px; background: none; color: inherit; font: inherit }
  fieldset label:has(:checked) { border-color: var(--leaf) }
  fieldset strong { display: block; color: var(--ink); text-transform: capitalize }
  fieldset span, footer, .or { color: var(--faint); font-size: .92rem }
  button, .button { display: block; flex: 1; font-weight: 500; text-align: center; text-decoration: none; cursor: pointer }
  button:hover, .button:hover { border-color: var(--faint) }
  .main { border-color: var(--ink); background: var(--ink); color: var(--card) }
  .quiet { flex: none; padding: 0; border: 0; font-weight: 400; text-decoration: underline }
  .or { margin: 1rem 0 0; text-align: center }
  :focus-visible { outline: 2px solid var(--leaf); outline-offset: 2px }
  footer { margin-top: 1.5rem; padding-top: 1rem; border-top: 1px solid var(--line) }
  footer form { margin-top: 0 }
  [role=alert] { padding: .6rem .8rem; border-radius: 8px; background: light-dark(#fdf0ee, #37211e);
    color: light-dark(#9c2a1c, #f5b3a9) }
</style>
<header>Coppice</header>
<main><h1>${title}</h1>${body}</main>
</html>`);
}

/** Text in backticks is code, as in the catalogue's remedies. */
export const prose = (text: string) =>
  text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

export function noticePage(title: string, ...paragraphs: string[]): string {
  return page(title, html`${paragraphs.map((text) => html`<p>${prose(text)}</p>`)}`);
}

export const show = (body: string, status = 200, more: Record<string, string> = {}) =>
  new Response(body, { status, headers: { ...pageHeaders, ...more } });

export function redirect(location: string, ...cookies: string[]): Response {
  const headers = new Headers({ location, "cache-control": "no-store" });
  for (const cookie of cookies) headers.append("set-cookie", cookie);
  return new Response(null, { status: 303, headers });
}
