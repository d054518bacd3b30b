// xterm takes no nonce for its style sheets, and sets 24-bit colours as attributes. The page's policy refuses both, and
// xterm's `documentOverride` reaches neither its rows nor its scroll bar.
import type { Terminal } from "@xterm/xterm";

HTMLSpanElement.prototype.setAttribute = function (name, value) {
  // The policy allows the CSSOM, which markup cannot reach.
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

function createElement(tag: string): HTMLElement {
  const element = Document.prototype.createElement.call(document, tag);
  if (tag === "style") element.nonce = document.querySelector<HTMLElement>("link[nonce]")?.nonce ?? "";
  return element;
}

/** All of xterm's sheets are made as it opens. */
export function openUnderPolicy(terminal: Terminal, parent: HTMLElement): void {
  Object.assign(document, { createElement });
  try {
    terminal.open(parent);
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
}
