import type { Environment } from "../contract/settings.js";

/** Hands the URL to the user's browser. Resolves to false on a machine that has none, such as one reached by ssh. */
export async function openBrowser(url: string, env: Environment): Promise<boolean> {
  const [program, ...args] = opener(env) ?? [];
  // The URL is a server's answer, and an opener would also run a file or another scheme's handler.
  if (!program || !/^https?:\/\//.test(url)) return false;
  const { spawn } = await import("node:child_process");
  return new Promise((resolve) => {
    spawn(program, [...args, url], { env, detached: true, stdio: "ignore" })
      .on("spawn", () => resolve(true))
      .on("error", () => resolve(false))
      .unref();
  });
}

function opener(env: Environment): string[] | undefined {
  if (env.BROWSER) return env.BROWSER === "none" ? undefined : [env.BROWSER];
  if (process.platform === "darwin") return ["open"];
  if (process.platform === "win32") return ["rundll32", "url.dll,FileProtocolHandler"];
  if (env.WSL_DISTRO_NAME) return ["rundll32.exe", "url.dll,FileProtocolHandler"];
  return env.DISPLAY || env.WAYLAND_DISPLAY ? ["xdg-open"] : undefined;
}
