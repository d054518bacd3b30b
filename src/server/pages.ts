import { html } from "hono/html";

type Markup = ReturnType<typeof html>;

export const pageHeaders = {
  "content-type": "text/html; charset=utf-8",
  "cache-control": "no-store",
  "content-security-policy":
    "default-src 'none'; connect-src 'self'; style-src 'unsafe-inline'; frame-ancestors 'none'",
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
  :root { color-scheme: light dark; font: 16px/1.55 system-ui, sans-serif }
  main { max-width: 34rem; margin: 18vh auto; padding: 0 1.25rem }
  h1 { font-size: 1.35rem; font-weight: 600 }
  code { font-size: .9em; padding: .1em .3em; border-radius: 4px; background: #8882; overflow-wrap: anywhere }
  form { display: flex; gap: .5rem }
  input, button { font: inherit; padding: .4rem .7rem; min-width: 0 }
  input { flex: 1 }
  [role=alert] { color: light-dark(#b42318, #fda29b) }
</style>
<main><h1>${title}</h1>${body}</main>
</html>`);
}

/** Text in backticks is code, as in the catalogue's remedies. */
const prose = (text: string) => text.split("`").map((part, index) => (index % 2 ? html`<code>${part}</code>` : part));

export function noticePage(title: string, ...paragraphs: string[]): string {
  return page(title, html`${paragraphs.map((text) => html`<p>${prose(text)}</p>`)}`);
}
