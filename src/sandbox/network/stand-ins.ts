import { createHash } from "node:crypto";
import { appendFileSync, existsSync, readFileSync } from "node:fs";

export const MAX_NAMES = 32_768;

/**
 * Stand-ins are in 29.128.0.0/9. Clients that guard against request forgery refuse every reserved range, so this is
 * ordinary space, from a block of the US Department of Defense that serves nothing to the public.
 */
export function isStandIn(address: string): boolean {
  const [first, second = 0] = address.split(".").map(Number);
  return first === 29 && second >= 128;
}

/**
 * The addresses that one guest was given for names. None is ever given to a second name. `file` lasts as long as the
 * guest's processes do. An address comes from a hash of its name, so one that was saved to disk mostly stays right too.
 */
export class StandIns {
  private loaded?: Map<string, string>;

  constructor(private readonly file: string) {}

  nameAt(address: string): string | undefined {
    return this.names.get(address);
  }

  /** Nothing, when the table is full. */
  addressOf(name: string): string | undefined {
    const address = placeFor(name, this.names);
    if (this.names.has(address)) return address;
    if (this.names.size >= MAX_NAMES) return undefined;
    // The brackets tell a whole name from one that a full disk cut short.
    appendFileSync(this.file, `<${name}>`);
    this.names.set(address, name);
    return address;
  }

  private get names(): Map<string, string> {
    if (this.loaded) return this.loaded;
    const names = new Map<string, string>();
    const saved = existsSync(this.file) ? readFileSync(this.file, "latin1") : "";
    for (const name of saved.match(/(?<=<)[^<>]+(?=>)/g) ?? []) names.set(placeFor(name, names), name);
    this.loaded = names;
    return names;
  }
}

function placeFor(name: string, names: Map<string, string>): string {
  for (let attempt = 0; ; attempt++) {
    const hash = createHash("sha256").update(`${attempt} ${name}`).digest();
    // Some programs take a last byte of 0 or 255 for a network or a broadcast.
    const address = `29.${hash.readUInt8(0) | 128}.${hash.readUInt8(1)}.${1 + (hash.readUInt8(2) % 254)}`;
    if ((names.get(address) ?? name) === name) return address;
  }
}
