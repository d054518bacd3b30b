export const signInRefusals = {
  rate_limited: { status: 429, remedy: "Wait, then try again." },
  sign_in_refused: { status: 403, remedy: "Ask an administrator of this server to let you in." },
  sign_in_failed: { status: 400, remedy: "Sign in again." },
  provider_unavailable: {
    status: 502,
    remedy: "Try again, or use a credential. The server's log has the cause.",
  },
  connector_not_found: { status: 404, remedy: "`coppice connectors list` shows the ids." },
} as const;

/**
 * Browsers send a cookie to every port of its host, so the session's cookie alone lets nobody in. It needs the session's
 * key, which is kept in `localStorage`, apart for each port. Scripts send that as a header, and forms as a field.
 */
export const sessionKey = {
  item: "coppice-session-key",
  header: "x-coppice-session-key",
  field: "session_key",
} as const;

export const connectorLimits = {
  /** Of a registration, a metadata document, a key set or a form. */
  bodyBytes: 16 * 1024,
  redirectUris: 20,
  /** Clients that never got a token; and, apart from them, requests that wait for consent. */
  unused: 2000,
} as const;
