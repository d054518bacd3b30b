import type { Terminal } from "@xterm/xterm";

/** The page's policy wants its nonce on a style sheet, and takes an element's style only through the CSSOM. */
function createElement(tag: string): HTMLElement {
  const element = Document.prototype.createElement.call(document, tag);
  if (tag === "style") element.nonce = document.querySelector<HTMLElement>("link[nonce]")?.nonce ?? "";
  if (tag === "span") element.setAttribute = setAttribute;
  return element;
}

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}

const documentOverride = new Proxy(document, {
  get(real, name) {
    const value = name === "createElement" ? createElement : Reflect.get(real, name);
    return typeof value === "function" ? value.bind(real) : value;
  },
});

/** xterm has no option for a nonce, and sets 24-bit colours as attributes. */
export function openUnderPolicy(terminal: Terminal, parent: HTMLElement): void {
  terminal.options.documentOverride = documentOverride;
  // Its scroll bar's sheet is made on the real document, whatever the override.
  Object.assign(document, { createElement });
  try {
    terminal.open(parent);
  } finally {
    Reflect.deleteProperty(document, "createElement");
  }
}
