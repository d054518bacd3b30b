/** Who an account is at an OpenID provider. */
interface IdentityRow {
  issuer: string;
  subject: string;
  account_id: string;
  created_at_ms: number;
}

/** A client, a pending request, a grant, a code or a token of the authorization server. */
interface OauthRecordRow {
  kind: string;
  /** SHA-256 of its id, which for a code or a token is the secret itself. */
  hash: string;
  /** The id of a credential of the kind `oauth`. */
  grant_id: string | null;
  /** JSON. */
  payload: string;
  expires_at_ms: number;
  /** When a code or a refresh token was spent, or a client last got a token. */
  used_at_ms: number | null;
}

export interface SignInTables {
  identities: IdentityRow;
  oauth_records: OauthRecordRow;
}
