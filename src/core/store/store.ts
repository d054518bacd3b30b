import type { Db } from "./schema.js";

export type Row = Record<string, string | number | null>;

/** All rows as of one instant, on a connection of its own, so that reading them holds nobody up. */
export interface Reading {
  db: Db;
  /** A table's rows, some at a time. */
  pages(table: string): AsyncIterable<Row[]>;
  close(): Promise<void>;
}

/**
 * SQLite or Postgres. Either is used through one connection, so a transaction runs alone: core relies on that wherever
 * it reads a row and pins what the row names.
 */
export interface Store {
  db: Db;
  /** For messages. It holds no password. */
  name: string;
  /** A migration's statement, as this database must be given it to behave like the other. */
  adapt(statement: string): string;
  /** Resolves once every commit so far would survive a power cut. */
  durable(): Promise<void>;
  /** What the database finds wrong with itself. */
  complaints(): Promise<string[]>;
  read(): Promise<Reading>;
  /** Call it in a transaction, whose rows may then come in any order. */
  deferForeignKeys(db: Db): Promise<unknown>;
  close(): Promise<void>;
}
