export const statements = [
  "alter table credentials add column label text",
  "alter table credentials add column used_at_ms bigint",
  `create table pairing_codes (
    hash text primary key, credential_id text not null references credentials, expires_at_ms bigint not null)`,
  `create table sessions (
    id text primary key, hash text not null unique, account_id text not null references accounts,
    credential_id text not null references credentials, actions text not null, workspace_id text, cwd text not null,
    label text, created_at_ms bigint not null, used_at_ms bigint not null, expires_at_ms bigint)`,
  "create index sessions_by_account on sessions (account_id)",
];
