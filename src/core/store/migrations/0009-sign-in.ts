export const statements = [
  `create table identities (
    issuer text not null, subject text not null, account_id text not null references accounts,
    created_at_ms bigint not null, primary key (issuer, subject), unique (account_id, issuer))`,
  `create table oauth_records (
    kind text not null, hash text not null, grant_id text, payload text not null, expires_at_ms bigint not null,
    used_at_ms bigint, primary key (kind, hash))`,
  "create index oauth_records_by_grant on oauth_records (grant_id)",
  "create index oauth_records_by_expiry on oauth_records (expires_at_ms)",
];
