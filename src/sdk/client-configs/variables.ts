import { ConfigProblem } from "../../contract/jsonc.js";

export type Variables = Record<string, string | undefined>;

/** `${NAME}`, `${NAME:-default}` and `${kind:name}`, or OpenCode's `{env:NAME}` and `{file:path}`, or `$NAME`. */
const reference = /\$\{([^{}]+)\}|\{((?:env|file):[^{}]+)\}|(?<![^\s=])\$([A-Z_][A-Z0-9_]*)\b/g;

/** An entry refers to a variable that is set, but that the user has not handed over. */
export class Withheld extends ConfigProblem {}

/** Fills in one entry's references. A client does that at each start; Coppice saves values, so it happens once. */
export class References {
  constructor(
    private readonly variables: Variables,
    private readonly note: (text: string) => void,
    private readonly onLookup?: (name: string) => void,
    private readonly mayUse: (name: string) => boolean = () => true,
  ) {}

  /** @param field One whose values are saved encrypted, `env` or `headers`, or any other. */
  expand(text: string, field: string): string {
    return text.replace(reference, (whole, dollarBraced?: string, braced?: string, bare?: string) => {
      if (bare === undefined) return this.resolve(dollarBraced ?? braced ?? "", field);
      // Only Gemini fills this form in. To other clients it is text, often meant for a shell.
      const value = isEncrypted(field) ? this.optional(bare, field) : undefined;
      if (value === undefined)
        this.note(`What looks like a $VARIABLE in ${field} stays text. Write \${VARIABLE} to fill it in.`);
      return value ?? whole;
    });
  }

  optional(name: string, field: string): string | undefined {
    this.onLookup?.(name);
    const value = Object.hasOwn(this.variables, name) ? this.variables[name] : undefined;
    if (value === undefined) return undefined;
    if (!this.mayUse(name))
      throw new Withheld(`It asks for your variable ${name}. To hand that over, add --local-env ${name}.`);
    this.note(
      `The present value of ${name} goes into ${field}${isEncrypted(field) || field === "url" ? "" : ", which may be stored in the clear"}.`,
    );
    return value;
  }

  required(name: string, field: string): string {
    const value = this.optional(name, field);
    if (value === undefined) throw new ConfigProblem(`${field} needs ${name}. Set that variable, and import again.`);
    return value;
  }

  private resolve(inside: string, field: string): string {
    if (inside.startsWith("input:")) {
      return this.required(`COPPICE_INPUT_${inside.slice(6).replace(/\W/g, "_").toUpperCase()}`, field);
    }
    if (inside === "/" || inside === "pathSeparator") return "/";
    const [, name, fallback] = /^(?:env:)?(\w+)(?::-(.*))?$/s.exec(inside) ?? [];
    if (!name) {
      throw new ConfigProblem(
        `${field} has a reference that only its client can fill in. Write the value in its place.`,
      );
    }
    if (fallback === undefined || this.variables[name]) return this.required(name, field);
    this.onLookup?.(name);
    this.note(`${name} is not set, so its default goes into ${field}.`);
    return fallback;
  }
}

const isEncrypted = (field: string) => field === "env" || field === "headers";
