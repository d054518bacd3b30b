import type { Readable } from "node:stream";

/** Objects by `folder/name`. One is there whole or not at all. */
export interface Bucket {
  put(key: string, body: Readable): Promise<void>;
  get(key: string): Promise<Readable>;
  list(folder: string): Promise<{ name: string; bytes: number; modifiedMs: number }[]>;
  remove(key: string): Promise<void>;
}
