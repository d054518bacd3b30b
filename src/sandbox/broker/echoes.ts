import { EvenScrubber } from "./even-scrubber.js";

/** The ways in which a server is likely to write a value that it gives back. */
function formsOf(value: string): string[] {
  const percent = (character: string) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`;
  const unicode = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const bytes = Buffer.from(value);

  const component = encodeURIComponent(bytes.toString());
  const strict = component.replace(/[!'()*]/g, percent);
  const form = new URLSearchParams({ v: value }).toString().slice(2);
  const url = [component, strict, strict.replaceAll("%2F", "/"), strict.replaceAll("%20", "+"), form];
  url.push(encodeURI(bytes.toString()));

  // Many servers read a header's bytes as Latin-1.
  const texts = [value, value.trim(), bytes.toString("latin1")];
  const json = texts
    .map((text) => JSON.stringify(text).slice(1, -1))
    .flatMap((text) => [text, text.replace(/[^ -~]/g, unicode), text.replace(/[<>&]/g, unicode)])
    .flatMap((text) => [text, text.replaceAll("/", "\\/")]);

  // Inside longer data, the characters at each end depend on the neighbouring bytes too.
  const aligned = [0, 1, 2].map((shift) =>
    Buffer.concat([Buffer.alloc(shift), bytes])
      .toString("base64")
      .slice(Math.ceil((shift * 4) / 3), Math.floor(((shift + bytes.length) * 4) / 3)),
  );
  const base64 = [bytes.toString("base64"), ...aligned].flatMap(base64Forms);

  const lowerHex = url.map((text) => text.replace(/%../g, (code) => code.toLowerCase()));
  return [...texts, ...url, ...lowerHex, ...json, ...base64];
}

function base64Forms(text: string): string[] {
  const urlSafe = text.replaceAll("+", "-").replaceAll("/", "_");
  return [text, urlSafe, encodeURIComponent(text), text.replaceAll("/", "\\/")];
}

/** What must not come back on one connection: each value that its secrets have had while it was open. */
export class Echoes {
  private readonly values = new Set<string>();
  private readonly placeholders = new Map<string, string>();
  private basics: [string, string][] = [];
  private scrubber = new EvenScrubber([]);

  /** `refresh` may add more. It is called before each piece of a stream. */
  constructor(private readonly refresh: () => void) {}

  addValue(value: string, placeholder: string): void {
    if (this.values.has(value)) return;
    this.values.add(value);
    for (const form of formsOf(value)) this.placeholders.set(form, placeholder);
    this.rebuild();
  }

  /** Only the latest few are kept, since a guest chooses the other half. The value's own forms cover the rest. */
  addBasic(encoded: string, placeholder: string): void {
    if (this.basics.some(([known]) => known === encoded)) return;
    this.basics = [...this.basics.slice(-3), [encoded, placeholder]];
    this.rebuild();
  }

  fromBytes(bytes: Buffer): Buffer {
    return this.scrubber.whole(bytes);
  }

  /** For a part of a message's head, whose bytes Node gives as Latin-1. */
  fromHead(text: string): string {
    return this.fromBytes(Buffer.from(text, "latin1")).toString("latin1");
  }

  fromStream(): { push(chunk: Buffer): Buffer; end(): Buffer } {
    let held: Buffer = Buffer.alloc(0);
    return {
      push: (chunk) => {
        this.refresh();
        const parts = this.scrubber.start(Buffer.concat([held, chunk]));
        held = parts.held;
        return parts.ready;
      },
      end: () => {
        const last = this.fromBytes(held);
        held = Buffer.alloc(0);
        return last;
      },
    };
  }

  private rebuild(): void {
    this.scrubber = new EvenScrubber([...this.placeholders, ...this.basics]);
  }
}
