export const statements = [
  "create table blobs (name text primary key, digest text not null, bytes bigint not null, left_out bigint not null)",
];
