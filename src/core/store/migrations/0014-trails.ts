export const statements = [
  "create table trails (id text primary key, states text not null)",
  "alter table snapshots add column trail_id text",
  "alter table leases add column trail_id text",
  "create index snapshots_by_trail on snapshots (trail_id) where trail_id is not null",
];
