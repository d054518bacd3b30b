import type { Core } from "../core/core.js";
import type { Log } from "../core/log.js";
import type { Addresses } from "./addresses.js";
import type { Settings } from "./settings/settings.js";

/** What routes are given to work with. */
export interface Services {
  core: Core;
  settings: Settings;
  addresses: Addresses;
  log: Log;
  /** Ends the server. */
  end: () => void;
}
