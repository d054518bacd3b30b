export const statements = [
  // Links that exist were promised to their own account alone.
  "alter table links add column access text not null default 'private'",
  "alter table links add column expires_at_ms bigint",
];
