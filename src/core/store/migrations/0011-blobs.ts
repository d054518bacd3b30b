export const statements = ["create table blobs (name text primary key, digest text not null)"];
