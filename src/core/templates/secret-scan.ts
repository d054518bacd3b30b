import { setImmediate as turn } from "node:timers/promises";
import type { Vault } from "../secrets/vault.js";
import type { SecretRow } from "../store/schema.js";

/** A shorter value, such as `production`, is in some file of every project. */
const shortest = 12;

/** The name of a secret whose value is in the bytes, as it is or as JSON has it. */
export async function secretIn(
  bytes: () => AsyncIterable<Buffer> | Buffer[],
  secrets: SecretRow[],
  vault: Vault,
): Promise<string | undefined> {
  const sought = secrets.flatMap((row) => {
    try {
      const value = vault.reader(row)().trim();
      const forms = value.length < shortest ? [] : new Set([value, JSON.stringify(value).slice(1, -1)]);
      return [...forms].map((form) => ({ name: row.name, form: Buffer.from(form) }));
    } catch {
      return [];
    }
  });
  if (sought.length === 0) return undefined;
  const overlap = Math.max(...sought.map(({ form }) => form.length));
  let window = Buffer.alloc(0);
  for await (const chunk of bytes()) {
    window = Buffer.concat([window.subarray(-overlap), chunk]);
    const found = sought.find(({ form }) => window.includes(form));
    if (found) return found.name;
    await turn();
  }
  return undefined;
}
