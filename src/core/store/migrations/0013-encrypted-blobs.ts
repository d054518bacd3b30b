export const statements = [
  "alter table blobs add column key text",
  "alter table stored add column encrypted integer not null default 0",
  "alter table stored add column left_out bigint not null default 0",
];
