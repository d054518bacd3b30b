export const statements = [
  "alter table workspaces add column used_at_ms bigint",
  "alter table workspaces add column code_summary text",
  "alter table workspaces add column code_snapshot_id text",
  `update workspaces set used_at_ms =
    (select max(started_at_ms) from jobs where workspace_id = workspaces.id and service is null)`,
  // Any of these may hold code, so each is read once.
  "update workspaces set code_summary = 'null' where archived_at_ms is null and head_snapshot_id is not null",
  `create table pulled (
    account_id text not null references accounts, id text not null, how text not null, primary key (account_id, id, how))`,
];
