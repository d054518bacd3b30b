// Compares two versions of a JSON Schema. What callers send may only widen, and what they get may only say more.
// The SDK's types have more keywords: a function's `calls`, a generic's `arguments`, and `class` for what only the
// SDK makes.

const flipped = { sent: "received", received: "sent" };
const ceilings = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];
const floors = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];

/** Gives a function that lists the breaks between two schemas, whose `$ref`s point into these two documents. */
export function comparer(oldRoot, newRoot) {
  const known = new Map();

  /** A named schema is compared once, so its breaks are told of the first place that has it. */
  function compare(was, now, way, at) {
    const find = () => compareChoices(choicesOf(was, oldRoot), choicesOf(now, newRoot), way, at);
    if (!was.$ref || !now.$ref) return find();
    const key = JSON.stringify([was, now, way]);
    // The first entry ends a cycle.
    if (!known.has(key)) known.set(key, []).set(key, find());
    return known.get(key);
  }

  function compareChoices(olds, news, way, at) {
    if (olds.some(isAnything) && way === "received") return [];
    if (news.some(isAnything)) return way === "sent" ? [] : [`${at}: may now be anything`];
    if (olds.some(isAnything)) return [`${at}: no longer takes any value`];
    const lost = olds.flatMap((was) => {
      const rivals = news.filter((now) => isKin(was, now, way));
      // A field that was sometimes null and now never is harms nobody.
      if (rivals.length === 0) return way === "received" && isEmpty(was) ? [] : [`${at}: ${nameOf(was)} is gone`];
      const outcomes = rivals.map((now) => compareKin(was, now, was.class ? "received" : way, at));
      return outcomes.sort((a, b) => a.length - b.length)[0];
    });
    // Callers must expect new values and events of a kind that they know, but not a new kind.
    const isNewKind = (now) => !olds.some((was) => was.type === now.type || isKin(was, now, way));
    const gained = way === "received" ? news.filter(isNewKind) : [];
    return [...lost, ...gained.map((now) => `${at}: may now be ${nameOf(now)}`)];
  }

  function compareKin(was, now, way, at) {
    const inner = (key, place) => (was[key] && now[key] ? compare(was[key], now[key], way, place) : []);
    return [
      ...compareProperties(was, now, way, at),
      ...(way === "sent" ? narrowings(was, now).map((what) => `${at}: ${what}`) : []),
      ...inner("items", `${at}[]`),
      ...inner("additionalProperties", `${at}.*`),
      ...(was.arguments ?? []).flatMap((each, n) => compare(each, now.arguments?.[n] ?? {}, way, at)),
      ...(was.calls ?? []).flatMap((call, n) => {
        const next = now.calls?.[n];
        if (!next) return [`${at}: can no longer be called`];
        return [
          ...compare(call.parameters, next.parameters, flipped[way], `${at}()`),
          ...compare(call.returns, next.returns, way, `${at}().result`),
        ];
      }),
    ];
  }

  function compareProperties(was, now, way, at) {
    const [olds, news] = [was.properties ?? {}, now.properties ?? {}];
    const changed = Object.entries(olds).flatMap(([name, schema]) =>
      Object.hasOwn(news, name) ? compare(schema, news[name], way, `${at}.${name}`) : [`${at}.${name}: is gone`],
    );
    const only = (one, other) => (one.required ?? []).filter((name) => !other.required?.includes(name));
    const presence =
      way === "sent"
        ? only(now, was).map((name) => `${at}.${name}: is now required`)
        : only(was, now).flatMap((name) => (Object.hasOwn(news, name) ? `${at}.${name}: may now be missing` : []));
    return [...changed, ...presence];
  }

  return compare;
}

/** The schema as a list of plain ones, each with one type and at most one value. */
function choicesOf(schema, root) {
  if (schema === true) return [{}];
  const { $ref, anyOf, oneOf, allOf, enum: values, ...rest } = schema;
  const each = (list) => list.flatMap((one) => choicesOf(one, root));
  if ($ref)
    return each([{ ...$ref.split("/").reduce((node, key) => (key === "#" ? root : node[key]), root), ...rest }]);
  if (anyOf ?? oneOf) return each(anyOf ?? oneOf);
  if (allOf) return allOf.map((part) => choicesOf(part, root)).reduce(intersect);
  if (values) return each(values.map((value) => ({ const: value })));
  if (rest.const === null) return [{ type: "null" }];
  if ("const" in rest) return [{ type: typeof rest.const, const: rest.const }];
  return [rest.type].flat().map((type) => ({ ...rest, type }));
}

function intersect(ones, others) {
  const merge = (one, other) => ({
    ...one,
    ...other,
    type: one.type ?? other.type,
    properties: { ...one.properties, ...other.properties },
    required: [...(one.required ?? []), ...(other.required ?? [])],
  });
  const agree = (one, other) => !one.type || !other.type || one.type === other.type;
  return ones.flatMap((one) => others.filter((other) => agree(one, other)).map((other) => merge(one, other)));
}

const isAnything = ({ type }) => type === undefined;
const isEmpty = ({ type }) => type === "null" || type === "undefined";
const nameOf = (schema) => ("const" in schema ? JSON.stringify(schema.const) : schema.type);

function isKin(was, now, way) {
  const [narrow, wide] = way === "sent" ? [was, now] : [now, was];
  if (was.type !== now.type && !(narrow.type === "integer" && wide.type === "number")) return false;
  return "const" in now ? was.const === now.const || (way === "received" && !("const" in was)) : true;
}

function narrowings(was, now) {
  const tighter = [
    ...ceilings.filter((key) => now[key] < (was[key] ?? Number.POSITIVE_INFINITY)),
    ...floors.filter((key) => now[key] > (was[key] ?? Number.NEGATIVE_INFINITY)),
    // Whether one pattern takes all that another does is for a person to say.
    ...["pattern", "format"].filter((key) => now[key] && now[key] !== was[key]),
    ...(now.additionalProperties === false && was.additionalProperties !== false ? ["additionalProperties"] : []),
  ];
  return tighter.map((key) => `${key} went from ${was[key] ?? "none"} to ${now[key]}`);
}
