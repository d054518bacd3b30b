export const statements = [
  `create table plans (
    account_id text primary key references accounts, limits text not null default '{}',
    has_grants integer not null default 0, credit_ceiling bigint, disk_used_bytes bigint not null default 0)`,
  `create table credit_grants (
    id text primary key, account_id text not null references accounts, at_ms bigint not null, millicredits bigint,
    note text)`,
  "create index credit_grants_by_account on credit_grants (account_id, at_ms)",
  "drop index leases_by_account",
  "create index leases_by_account on leases (account_id, ended_at_ms, started_at_ms)",
];
