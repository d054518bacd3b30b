export const statements = [
  `create table stored (
    name text primary key, kind text not null, digest text, bytes bigint not null, size_bytes bigint not null,
    node text, below text, set_aside integer not null)`,
  `create table stranded (
    id text primary key, workspace_id text not null references workspaces, node text not null, draft text,
    layers text not null, is_ahead integer not null)`,
  "create index workspaces_by_head on workspaces (head_snapshot_id)",
  "create index workspaces_by_origin on workspaces (origin_snapshot_id)",
];
