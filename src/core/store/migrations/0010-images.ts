export const statements = [
  "alter table workspaces add column image_layer text",
  "alter table workspaces add column profile text",
  "alter table jobs add column hook text",
  `create table images (
    account_id text not null references accounts, name text not null, digest text not null, source text not null,
    layer text not null, config text not null, size_bytes bigint not null, created_at_ms bigint not null,
    primary key (account_id, name))`,
  `create table templates (
    account_id text not null references accounts, name text not null, description text, shared integer not null,
    layers text not null, image text not null, image_fingerprint text not null, image_layer text, profile text,
    services text not null, network text, secrets text not null, cache_key text, commit_id text, setup text,
    created_at_ms bigint not null, used_at_ms bigint not null, primary key (account_id, name))`,
];
