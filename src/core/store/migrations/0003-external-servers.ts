export const statements = [
  `create table external_servers (
    name text primary key, prefix text not null unique, outline text not null, sealed text,
    enabled integer not null, access text not null)`,
];
