import { chromium } from "playwright-core";
import { findProgram } from "../../src/sandbox/programs.js";

export function launchBrowser(args = []) {
  const names = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
  const executablePath = names.map((name) => findProgram(name, process.env.PATH)).find(Boolean);
  if (!executablePath) throw new Error("Chromium is not installed. `npm test` installs it.");
  return chromium.launch({ executablePath, args: ["--disable-quic", "--no-proxy-server", ...args] });
}
