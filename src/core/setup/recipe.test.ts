import { expect, test } from "vitest";
import { localEnvNames, parseDevcontainer } from "../../contract/devcontainer.js";
import { expander, labelEntries, recipeOf, userIn } from "./recipe.js";
import { unsupportedIn } from "./unsupported.js";

const parse = (text) => parseDevcontainer(Buffer.from(text), "devcontainer.json");
const local = { env: { TOKEN: "t", EMPTY: "" }, folder: "/src/shop" };
/** With `%` for the dollar sign, which a template literal or the linter would take for its own. */
const config = (value) => parse(JSON.stringify(value).replaceAll("%", "$"));

test("a file with a BOM, CRLF, comments and trailing commas is read as the clean one", () => {
  const saved = '\uFEFF// ours\r\n{\r\n  "image": "a//b", /* why */\r\n  "forwardPorts": [1,],\r\n}\r\n';
  expect(parse(saved)).toEqual({ image: "a//b", forwardPorts: [1] });
});

test.each([
  ['{\n"image": "a"\n"remoteUser": "b"}', /line 3, column 1: comma expected/],
  ['{\r\n"forwardPorts": [\r\n80,\r\n70000]}', /At line 4, forwardPorts.1 must be a port/],
  ['{\n\n"postCreateCommand": {"a": 1}}', /At line 3, postCreateCommand must be a string, an array/],
  ['{"remoteEnv":\n{"A=B": "c"}}', /At line 2, remoteEnv.A=B is no name for a variable/],
  ["[]", /At line 1, the whole must be an object/],
  ["// nothing", /It is empty/],
  ["[".repeat(1000), /over 500 deep/],
  [Buffer.from("\uFEFF{}", "utf16le"), /Save it as UTF-8/],
  [" ".repeat(300_000), /over 262144 bytes/],
])("a broken file is refused with its cause: %#", (text, cause) => expect(() => parse(text)).toThrow(cause));

test("variables are replaced once, with their defaults, and a shell's own are left", () => {
  const file = config({
    containerEnv: {
      A: "%{localEnv:TOKEN}|%{env:EMPTY:no}|%{localEnv:UNSET:http://x:1}|%{localEnv:constructor}",
      B: "%{A}",
    },
    remoteEnv: {
      PATH: "%{containerEnv:PATH}:%{containerWorkspaceFolder}/bin",
      C: "%{containerEnv:B}%{containerEnv:D:d}",
      GONE: null,
    },
    onCreateCommand: "echo %{localWorkspaceFolder} %{containerWorkspaceFolderBasename} %{HOME:-x}",
    mounts: ["%{localEnv:HOME}"],
  });
  const { env, create } = recipeOf([], file, local, { PATH: "/bin", GONE: "1" }, {});
  expect(JSON.stringify([env, create[0][0].argv]).replaceAll("$", "%")).toBe(
    JSON.stringify([
      { PATH: "/bin:/workspaces/shop/bin", GONE: null, A: "t||http://x:1|", B: "%{A}", C: "%{A}d" },
      ["/bin/sh", "-c", "echo /src/shop shop %{HOME:-x}"],
    ]),
  );
  expect(localEnvNames(file)).toEqual(["TOKEN", "EMPTY", "UNSET", "constructor"]);
});

test("an image's label comes first: its commands and ports add up, and the file's values win", () => {
  const label = labelEntries(
    '[{"remoteUser":"vscode","onCreateCommand":["a"],"forwardPorts":[1],"containerEnv":{"X":"1"}},7]',
  );
  const file = config({
    containerUser: "root",
    onCreateCommand: { b: "b", c: ["c"], d: "" },
    forwardPorts: [1, "localhost:2", "db:3"],
    containerEnv: { X: 2 },
  });
  const recipe = recipeOf(label, file, local, {}, {});
  expect(recipe).toMatchObject({ env: { X: "2" }, ports: [1, 2], otherHosts: ["db:3"] });
  expect(recipe.create.map((stage) => stage.map(({ argv }) => argv.at(-1)))).toEqual([["a"], ["b", "c"]]);
  expect(userIn([...label, file], String)).toBe("vscode");
});

test.each([
  [{}, "/workspaces/shop", "/workspaces/shop"],
  [{ workspaceFolder: "/workspaces/%{localWorkspaceFolderBasename}/api" }, "/workspaces/shop", "/workspaces/shop/api"],
  [{ workspaceMount: "source=.,target=/code,type=bind", workspaceFolder: "/code/api" }, "/code", "/code/api"],
  [{ workspaceFolder: "/app" }, "/app", "/app"],
])("the code is linked where Docker would mount it: %j", (file, mountPoint, folder) => {
  expect(expander(config(file), local)).toMatchObject({ mountPoint, folder });
});

test("every key with no effect is named, unless it asks for nothing", () => {
  const file = config({
    name: "x",
    features: {},
    privileged: false,
    build: { dockerfile: "D" },
    toString: 1,
    runArgs: ["-v"],
  });
  expect(unsupportedIn(file).map(({ key }) => key)).toEqual(["build", "toString", "runArgs"]);
});
