import type { Credentials } from "../accounts/credentials.js";
import type { Users } from "../accounts/users.js";
import type { Store } from "../store/store.js";
import { BrowserSessions } from "./browser-sessions.js";
import { Connectors } from "./connectors.js";
import { Identities } from "./identities.js";
import { OauthRecords } from "./oauth-records.js";

interface Parts {
  store: Store;
  credentials: Credentials;
  users: Users;
}

/** The ways in for browsers and remote connectors. */
export function openSignIn({ store, credentials, users }: Parts, sessionMs: number) {
  const records = new OauthRecords(store.db);
  return {
    browsers: new BrowserSessions(store, credentials, sessionMs),
    identities: new Identities(store.db, credentials, users),
    connectors: new Connectors(store, credentials, records),
    records,
  };
}
