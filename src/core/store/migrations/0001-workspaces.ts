export const statements = [
  `create table accounts (
    id text primary key, name text not null unique, administrator integer not null, created_at_ms bigint not null)`,
  `create table credentials (
    id text primary key, account_id text not null references accounts, kind text not null, hash text not null unique,
    parent_id text references credentials, created_at_ms bigint not null, expires_at_ms bigint, revoked_at_ms bigint)`,
  `create table workspaces (
    id text primary key, account_id text not null references accounts, name text not null,
    parent_id text references workspaces, head_snapshot_id text, fencing_token bigint not null, log_seq bigint not null,
    image text not null, image_fingerprint text not null, created_at_ms bigint not null, archived_at_ms bigint)`,
  "create unique index live_names on workspaces (account_id, name) where archived_at_ms is null",
  "create index names on workspaces (account_id, name)",
  "create index forks on workspaces (parent_id)",
  `create table snapshots (
    id text primary key, workspace_id text not null references workspaces, parent_id text references snapshots,
    layers text not null, log_seq bigint not null, created_at_ms bigint not null)`,
  `create table leases (
    workspace_id text not null references workspaces, fencing_token bigint not null,
    account_id text not null references accounts, node text not null, guest text not null, layers text not null,
    started_at_ms bigint not null, seen_at_ms bigint not null, ended_at_ms bigint,
    primary key (workspace_id, fencing_token))`,
  "create unique index held_leases on leases (workspace_id) where ended_at_ms is null",
  "create index leases_by_account on leases (account_id)",
  `create table events (
    workspace_id text not null references workspaces, seq bigint not null, at_ms bigint not null, kind text not null,
    data text not null, primary key (workspace_id, seq))`,
  `create table jobs (
    id text primary key, workspace_id text not null references workspaces, argv text not null,
    timeout_ms bigint not null, started_at_ms bigint not null, outcome text)`,
  "create index jobs_by_workspace on jobs (workspace_id, id)",
  "create index running_jobs on jobs (id) where outcome is null",
  `create table links (
    id text primary key, token text not null unique, workspace_id text not null references workspaces,
    port integer not null, created_at_ms bigint not null, revoked_at_ms bigint)`,
  "create unique index open_links on links (workspace_id, port) where revoked_at_ms is null",
];
