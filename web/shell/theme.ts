export const themes = ["system", "light", "dark"] as const;
export type Theme = (typeof themes)[number];

const key = "coppice.theme";

export const chosenTheme = (): Theme => themes.find((theme) => theme === localStorage.getItem(key)) ?? "system";

export function applyTheme(theme = chosenTheme()): void {
  localStorage.setItem(key, theme);
  document.documentElement.dataset.theme = theme;
}
