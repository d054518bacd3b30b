import { comparer } from "./schemas.js";

/** What works with the surface `was` and would not with `now`, a line for each. Additions are no breaks. */
export function breaksBetween(was, now) {
  const breaks = [
    ...restBreaks(was.openapi, now.openapi),
    ...toolBreaks(was.tools, now.tools),
    ...sdkBreaks(was.sdk, now.sdk),
    ...cliBreaks(was.cli, now.cli),
  ];
  return [...new Set(breaks)];
}

/** Compares each old entry with the new one of its name. */
function eachKept(olds, news, prefix, compare) {
  return Object.entries(olds ?? {}).flatMap(([name, was]) => {
    const at = `${prefix} ${name}`;
    return Object.hasOwn(news ?? {}, name) ? compare(was, news[name], at) : [`${at}: is gone`];
  });
}

function restBreaks(oldDocument, newDocument) {
  const compare = comparer(oldDocument, newDocument);
  const content = (was, now, way, at) =>
    eachKept(was?.content, now?.content, at, (one, other, at) =>
      compare(one.schema ?? {}, other.schema ?? {}, way, at),
    );
  const parameters = ({ parameters = [] }) => ({
    type: "object",
    properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])),
    required: parameters.filter(({ required }) => required).map(({ name }) => name),
  });
  // The document lists these in prose.
  const refusals = ({ components }) => {
    const codes = components.schemas.Refusal.properties.error.description.replace("One of:", "").match(/\w+/g);
    return Object.fromEntries(codes.map((code) => [code, true]));
  };
  return [
    ...eachKept(refusals(oldDocument), refusals(newDocument), "REST refusal", () => []),
    ...eachKept(oldDocument.paths, newDocument.paths, "REST", (oldPath, newPath, at) =>
      eachKept(oldPath, newPath, at, (was, now, at) => [
        ...compare(parameters(was), parameters(now), "sent", `${at} parameters`),
        ...content(was.requestBody, now.requestBody, "sent", `${at} body`),
        ...eachKept(was.responses, now.responses, at, (one, other, at) => content(one, other, "received", at)),
      ]),
    ),
  ];
}

function toolBreaks(olds, news) {
  return eachKept(olds, news, "tool", ({ inputSchema: was }, { inputSchema: now }, at) =>
    comparer(was, now)(was, now, "sent", at),
  );
}

/** A type's shape is compared wherever a value takes or gives it, since only there is its direction known. */
function sdkBreaks(oldSdk, newSdk) {
  const compare = comparer(oldSdk, newSdk);
  return [
    ...eachKept(oldSdk.values, newSdk.values, "SDK", (was, now, at) => compare(was, now, "received", at)),
    ...eachKept(oldSdk.types, newSdk.types, "SDK type", () => []),
  ];
}

function cliBreaks(olds, news) {
  return eachKept(olds, news, "CLI", (oldHelp, newHelp, at) => {
    const [was, now] = [oldHelp, newHelp].map(readHelp);
    const lostChoices = (one, other, at) =>
      other.choices
        ? (one.choices ?? ["any value"]).flatMap((it) => (other.choices.includes(it) ? [] : `${at}: ${it} is gone`))
        : [];
    return [
      ...eachKept(was.options, now.options, at, (one, other, at) =>
        one.value === other.value || other.value === "[" ? lostChoices(one, other, at) : [`${at}: takes another value`],
      ),
      ...eachKept(was.operands, now.operands, `${at} argument`, (one, other, at) =>
        one.many && !other.many ? [`${at}: now takes only one`] : lostChoices(one, other, at),
      ),
      ...Object.entries(now.operands)
        .filter(([place, { required }]) => required && !was.operands[place]?.required)
        .map(([place]) => `${at} argument ${place}: is now required`),
    ];
  });
}

/** The options by flag, and the arguments by place, from the lines of a command's help. */
function readHelp(lines) {
  // An entry's further lines are indented more deeply.
  const text = lines.join("\n").replace(/\n {3,}/g, " ");
  const choicesIn = (entry = "") => /\(choices: ("[^"]*"(, "[^"]*")*)/.exec(entry)?.[1].split(", ");
  const options = [...text.matchAll(/^ {2}(-[\w-]+(?:, -[\w-]+)?)(?: ([<[]))?(.*)/gm)].flatMap(
    ([, flags, value, rest]) => flags.split(", ").map((flag) => [flag, { value, choices: choicesIn(rest) }]),
  );
  const operands = [...lines[0].replace("[options]", "").matchAll(/([<[])([\w-]+)(\.\.\.)?/g)].map(
    ([, bracket, name, many], n) => {
      const choices = choicesIn(new RegExp(`^ {2}${name} .*`, "m").exec(text)?.[0]);
      return [n + 1, { required: bracket === "<", many: Boolean(many), choices }];
    },
  );
  return { options: Object.fromEntries(options), operands: Object.fromEntries(operands) };
}
