import type { ITheme, Terminal } from "@xterm/xterm";

const hues = {
  red: "var(--bad)",
  green: "var(--good)",
  yellow: "var(--warn)",
  blue: "var(--info)",
  magenta: "light-dark(#9a2fae, #d9a0f0)",
  cyan: "light-dark(#0b6e7d, #62d0dc)",
};

const palette = {
  ...hues,
  ...Object.fromEntries(
    Object.entries(hues).map(([name, hue]) => [`bright${name[0]?.toUpperCase()}${name.slice(1)}`, hue]),
  ),
  background: "var(--surface)",
  foreground: "var(--text)",
  cursor: "var(--text)",
  cursorAccent: "var(--surface)",
  selectionBackground: "light-dark(#c9dcfb, #2b4470)",
  brightBlack: "var(--muted)",
};

/** xterm reckons with colours, so it needs their values. @returns the function that stops following. */
export function followTheme(terminal: Terminal, probe: HTMLElement): () => void {
  function apply() {
    const resolved = Object.entries(palette).map(([name, colour]) => {
      probe.style.color = colour;
      return [name, getComputedStyle(probe).color];
    });
    probe.style.color = "";
    terminal.options.theme = Object.fromEntries(resolved) as ITheme;
  }
  const system = matchMedia("(prefers-color-scheme: dark)");
  const chosen = new MutationObserver(apply);
  system.addEventListener("change", apply);
  chosen.observe(document.documentElement, { attributeFilter: ["data-theme"] });
  apply();
  return () => {
    system.removeEventListener("change", apply);
    chosen.disconnect();
  };
}
