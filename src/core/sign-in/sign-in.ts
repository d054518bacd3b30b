import type { Credentials } from "../accounts/credentials.js";
import type { Pairing } from "../accounts/pairing.js";
import type { Users } from "../accounts/users.js";
import type { Store } from "../store/store.js";
import { BrowserSessions } from "./browser-sessions.js";

interface Parts {
  store: Store;
  credentials: Credentials;
  users: Users;
  pairing: Pairing;
}

/** The ways in for browsers and remote connectors. */
export function openSignIn({ store, credentials }: Parts) {
  return { browsers: new BrowserSessions(store.db, credentials) };
}
