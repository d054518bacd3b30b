import { randomUUID } from "node:crypto";

export async function ask(url, text) {
  const client = new (await import("pg")).default.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

/** The URL of a new, empty database on that Postgres. */
export async function newDatabase(serverUrl) {
  const url = Object.assign(new URL(serverUrl), { pathname: `test_${randomUUID().slice(0, 8)}` });
  await ask(serverUrl, `create database ${url.pathname.slice(1)}`);
  return url.href;
}

export async function allRowsIn(url) {
  const texts = [];
  for (const { tablename } of await ask(url, "select tablename from pg_tables where schemaname = 'public'"))
    texts.push(...(await ask(url, `select * from ${tablename}`)).flatMap(Object.values));
  return texts.join();
}
