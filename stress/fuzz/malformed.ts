// Input for a route, made from its schema in the OpenAPI document: mostly fitting, so that it gets past the first check.
import fc from "fast-check";

/**
 * The server starts programs, dials URLs and reads files that an administrator names. So texts come from this list
 * alone, in which none is a URL with a host, a file of the machine, or a program other than `true`. But many are
 * references to images on Docker Hub, so a pull's must go through `confined` in dead-end.ts.
 */
const texts = [
  ...["", " ", ".", "..", "/", "~", "-rf", "--", "*", "a,b", "?", "%", "%00", "%zz", "\\", "'", '"', "$A", "A=B", "{}"],
  ...[
    "\0",
    "a\0b",
    "\n",
    "a\r\nb: c",
    "\ud800",
    "\ufeffa",
    "é",
    "😀",
    "\u202e",
    "İ",
    "/no/such",
    "~/a/../b",
    "(",
    "[",
    ":(bad",
  ],
  ...[
    "__proto__",
    "constructor",
    "toString",
    "null",
    "true",
    "0",
    "-1",
    "1e3",
    "NaN",
    "http://",
    "http://[",
    "a".repeat(40),
  ],
  ...["0".repeat(40), "ws-00000000000000000000", "stdio", "http", "sse", "AAAA", "GET", "755"],
];
const long = [65, 255, 256, 4096, 5000, 70_000, 140_000].flatMap((length) => [`x{${length}}`, `é{${length}}`]);
const numbers = [0, 1, 2, -1, 0.5, 80, 65_535, 65_536, 2 ** 31, 2 ** 32, 2 ** 53 - 1, 2 ** 53, -(2 ** 53), 1e-9, 1e308];

/** Long texts and deep values are short in a failure's report, and spelled out only to be sent. */
export const spelledOut = (text) =>
  text
    .replace(/([xé])\{(\d+)\}/g, (_, letter, length) => letter.repeat(length))
    .replaceAll('"deep{}"', `${'{"a":['.repeat(20_000)}${"]}".repeat(20_000)}`);

const oneIn = (odds, rare, usual) => fc.oneof({ weight: odds - 1, arbitrary: usual }, { weight: 1, arbitrary: rare });
export const oddText = oneIn(6, fc.constantFrom(...long), fc.constantFrom(...texts));
const scalar = fc.oneof(oddText, fc.constantFrom(...numbers, null, true, false, "deep{}", { toString: null }));
const anything = fc.oneof(scalar, fc.array(scalar, { maxLength: 2 }), fc.dictionary(oddText, scalar, { maxKeys: 2 }));

/** `known` gives, by a field's name, values that the server will take. */
export function valuesFor(schema, document, known, name = "") {
  const of = (part, key = name) => valuesFor(part, document, known, key);
  const fitting = () => {
    const { $ref, anyOf = schema.oneOf ?? schema.allOf, properties, required = [], minimum, maximum } = schema;
    if ($ref) return of(document.components.schemas[$ref.split("/").pop()]);
    if (anyOf) return fc.oneof(...anyOf.map((each) => of(each)));
    if (schema.enum) return fc.constantFrom(...schema.enum);
    const [type] = [schema.type].flat();
    if (type === "boolean") return fc.boolean();
    if (type === "array") return fc.array(of(schema.items ?? {}), { minLength: schema.minItems, maxLength: 3 });
    if (type === "string") return known[name] ? oneIn(3, oddText, fc.constantFrom(...known[name])) : oddText;
    if (type === "integer" || type === "number") {
      const edges = [minimum, minimum - 1, maximum, maximum + 1].filter(Number.isFinite);
      return known[name] ? fc.constantFrom(...known[name]) : fc.constantFrom(...numbers, ...edges, ...edges);
    }
    if (!properties)
      return type === "object"
        ? fc.dictionary(oddText, of(schema.additionalProperties ?? {}), { maxKeys: 2 })
        : anything;
    // A wrong credential ends a request before the route sees it.
    const odds = (key) => (/^(biscuit|identity_token|user_id)$/.test(key) ? 40 : known[key] ? 2 : 4);
    const field = ([key, part]) => [
      key,
      required.includes(key) ? of(part, key) : oneIn(odds(key), of(part, key), fc.constant(undefined)),
    ];
    return fc.record(Object.fromEntries(Object.entries(properties).map(field)));
  };
  return oneIn(15, anything, fitting());
}
