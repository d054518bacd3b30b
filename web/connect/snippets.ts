import { shellWords } from "../../src/contract/wording.js";

export interface Way {
  /** What to do with `text`. */
  step: string;
  text: string;
}

const json = (value: object) => JSON.stringify(value, null, 2);
const variable = "COPPICE_API_KEY";
const run = (...words: string[]): Way => ({ step: "Run this in a terminal:", text: shellWords(words) });
const addTo = (file: string, text: string): Way => ({ step: `Add this to \`${file}\`:`, text });

/** How each client is pointed at `url`, with a key as its bearer. */
export const clients = {
  claude: {
    title: "Claude Code",
    overHttp: (url: string, key: string) =>
      run("claude", "mcp", "add", "--transport", "http", "coppice", url, "--header", `Authorization: Bearer ${key}`),
  },
  codex: {
    title: "Codex",
    overHttp: (url: string, key: string): Way => ({
      step: "Run this in a terminal, and keep the first line in your shell's profile:",
      text: `export ${variable}=${key}\n${shellWords(["codex", "mcp", "add", "coppice", "--url", url, "--bearer-token-env-var", variable])}`,
    }),
  },
  cursor: {
    title: "Cursor",
    overHttp: (url: string, key: string) =>
      addTo("~/.cursor/mcp.json", json({ mcpServers: { coppice: { url, headers: headersOf(key) } } })),
  },
  vscode: {
    title: "VS Code",
    overHttp: (url: string, key: string) =>
      addTo("mcp.json", json({ servers: { coppice: { type: "http", url, headers: headersOf(key) } } })),
  },
  opencode: {
    title: "OpenCode",
    overHttp: (url: string, key: string) =>
      addTo("opencode.json", json({ mcp: { coppice: { type: "remote", url, headers: headersOf(key) } } })),
  },
};

const headersOf = (key: string) => ({ Authorization: `Bearer ${key}` });
