import type { Socket } from "node:net";
import type { Core } from "../core/core.js";
import type { Log } from "../core/log.js";
import type { Db } from "../core/store/schema.js";
import type { Addresses } from "./addresses.js";
import type { Certificate } from "./doors/certificate.js";
import type { Home } from "./home.js";
import type { Settings } from "./settings/settings.js";
import type { Health } from "./watch/health.js";
import type { Requests } from "./watch/requests.js";

/** What routes are given to work with. */
export interface Services {
  /** The local user at the other end of a connection. A replica has none, and loads no native module. */
  peerUidOf?: ((socket: Socket) => number | undefined) | undefined;
  core: Core;
  home: Home;
  settings: Settings;
  addresses: Addresses;
  log: Log;
  /** For figures about the whole server. Routes go through `core`. */
  db: Db;
  requests: Requests;
  health: Health;
  /** The one that is being served, if the server speaks TLS itself. */
  certificate: () => Certificate | undefined;
  /** Ends the server. */
  end: () => void;
}
