import { randomUUID } from "node:crypto";

/** The URL of a new, empty database on that Postgres. */
export async function newDatabase(serverUrl) {
  const client = new (await import("pg")).default.Client(serverUrl);
  const url = Object.assign(new URL(serverUrl), { pathname: `test_${randomUUID().slice(0, 8)}` });
  await client.connect();
  await client.query(`create database ${url.pathname.slice(1)}`).finally(() => client.end());
  return url.href;
}
