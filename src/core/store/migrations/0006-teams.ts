export const statements = [
  "alter table accounts add column disabled_at_ms bigint",
  "create unique index account_names on accounts (lower(name))",
  "alter table credentials add column role text",
  "alter table credentials add column scope text",
  "create index credentials_by_account on credentials (account_id, kind)",
  "create index credentials_by_parent on credentials (parent_id)",
  "alter table workspaces add column key_id text",
  "create index workspaces_in_order on workspaces (account_id, id)",
  `create table audit (
    id text primary key, at_ms bigint not null, account_id text, credential_id text, via text, address text,
    action text not null, workspace_id text, workspace_name text, detail text not null, refused text)`,
  "create index audit_by_account on audit (account_id, id)",
  "create index audit_by_time on audit (at_ms)",
];
