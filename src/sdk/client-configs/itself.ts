import { isLoopback } from "../../contract/settings.js";

/** Whether a command line is `coppice mcp`: directly, through Node or npx, or in a shell's script. */
export function runsCoppice(words: unknown[]): boolean {
  return /(^|[\s/\\])coppice(\.js|\.cmd|@\S+)?["']? mcp(\s|$)/.test(words.join(" "));
}

/** Whether a word is a URL on one of these servers. Every name for loopback counts as the same. */
export function isAt(word: string, servers: string[]): boolean {
  const place = (url: string) => {
    if (!/^https?:/i.test(url) || !URL.canParse(url)) return undefined;
    const { hostname, port } = new URL(url);
    return `${isLoopback(hostname) ? "localhost" : hostname}:${port}`;
  };
  return place(word) !== undefined && servers.map(place).includes(place(word));
}
