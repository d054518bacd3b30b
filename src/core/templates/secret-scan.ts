import { setImmediate as turn } from "node:timers/promises";
import { profileOf } from "../images/profile.js";
import type { TemplateRow } from "../images/rows.js";
import type { Vault } from "../secrets/vault.js";
import type { SecretRow } from "../store/schema.js";

/** A shorter value, such as `production`, is in some file of every project. */
const shortest = 12;

type Sought = { name: string; form: Buffer }[];

/** Each value that must not leave the account, as it is and as JSON has it. */
export function valuesToSeek(template: TemplateRow, secrets: SecretRow[], vault: Vault): Sought {
  const stored = secrets.flatMap((row) => {
    try {
      return [[`the secret ${row.name}`, vault.reader(row)().trim()]];
    } catch {
      return [];
    }
  });
  // A path, as of HOME, is no key.
  const local = Object.entries(profileOf(template).personal?.values ?? {}).filter(
    ([, value]) => !value.startsWith("/"),
  );
  return [...stored, ...local.map(([name, value]) => [`your variable ${name}`, value])].flatMap(
    ([name = "", value = ""]) => {
      const forms = value.length < shortest ? [] : new Set([value, JSON.stringify(value).slice(1, -1)]);
      return [...forms].map((form) => ({ name, form: Buffer.from(form) }));
    },
  );
}

/** The name of the first that is in the bytes. */
export async function foundIn(bytes: AsyncIterable<Buffer> | Buffer[], sought: Sought): Promise<string | undefined> {
  const overlap = Math.max(...sought.map(({ form }) => form.length));
  let window = Buffer.alloc(0);
  for await (const chunk of bytes) {
    window = Buffer.concat([window.subarray(-overlap), chunk]);
    const found = sought.find(({ form }) => window.includes(form));
    if (found) return found.name;
    await turn();
  }
  return undefined;
}
