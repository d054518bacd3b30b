export const statements = [
  `create table secrets (
    id text primary key, account_id text not null references accounts, name text not null, terms text not null,
    placeholder text not null, sealed text, reference text, created_at_ms bigint not null, rotated_at_ms bigint,
    unique (account_id, name))`,
  `create table grants (
    workspace_id text not null references workspaces, secret_id text not null references secrets,
    primary key (workspace_id, secret_id))`,
  "create index grants_by_secret on grants (secret_id)",
  "alter table workspaces add column network text",
  "create table server_settings (name text primary key, value text not null)",
  `create table traffic (
    workspace_id text not null references workspaces, host text not null, port integer not null, verdict text not null,
    connections bigint not null, sent_bytes bigint not null, received_bytes bigint not null, secrets text not null,
    reason text, last_at_ms bigint not null, primary key (workspace_id, host, port, verdict))`,
];
