import { createRequire } from "node:module";
import { nativeModules } from "../contract/local-home.js";

/** They are optional dependencies, which npm leaves out when told to, and also when their install fails. */
export function requireNativeModules(): void {
  const load = createRequire(import.meta.url);
  for (const name of nativeModules) {
    try {
      load(name);
    } catch (cause) {
      const [why] = (cause as Error).message.split("\n");
      throw new Error(
        `This installation cannot run the server: the native module ${name} does not load (${why}).\n` +
          "Install Coppice again with npm's --include=optional, or use a server elsewhere: coppice login URL",
        { cause },
      );
    }
  }
}
