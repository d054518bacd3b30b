// promises.test.ts holds the package to surface/. These show that the comparison tells a break from an addition.
import { expect, test } from "vitest";
import { breaksBetween } from "../../scripts/surface/breaks.js";
import { committedSurface } from "../../scripts/surface/read.js";

const committed = committedSurface();

function edited(edit) {
  const { openapi, tools, sdk, cli } = structuredClone(committed);
  const help = (command, from, to) => {
    cli[command] = cli[command].map((line) => line.replace(from, to));
  };
  edit({
    openapi,
    tools,
    sdk,
    cli,
    help,
    fork: openapi.paths["/v1/workspaces/{id}/fork"].post.requestBody.content["application/json"].schema,
    snapshot: openapi.components.schemas.Snapshot,
    runCommand: tools.run_command.inputSchema,
    methods: sdk.definitions.Workspace.properties,
  });
  return { openapi, tools, sdk, cli };
}

const number = { type: "number" };

/** Undoing each of these is an addition, or a widening. */
test.each([
  ["a route goes", ({ openapi }) => delete openapi.paths["/v1/keys"].get, "REST /v1/keys get: is gone"],
  ["a request loses a field", ({ fork }) => delete fork.properties.count, ".count: is gone"],
  ["a request needs a field", ({ fork }) => Object.assign(fork, { required: ["name"] }), ".name: is now required"],
  ["a limit is lowered", ({ fork }) => fork.properties.count.maximum--, "maximum went from 200 to 199"],
  ["null is refused", ({ fork }) => fork.properties.count.type.pop(), ".count: null is gone"],
  ["an answer loses a field", ({ snapshot }) => delete snapshot.properties.head, ".head: is gone"],
  ["an answer may lack a field", ({ snapshot }) => snapshot.required.pop(), ".head: may now be missing"],
  ["an answer loses a value", ({ snapshot }) => snapshot.properties.cause.enum.shift(), '"request" is gone'],
  [
    "an answer may hold null",
    ({ snapshot }) => Object.assign(snapshot.properties.id, { type: ["string", "null"] }),
    ".id: may now be null",
  ],
  [
    "a refusal's code goes",
    ({ openapi }) => {
      const { error } = openapi.components.schemas.Refusal.properties;
      error.description = error.description.replace(" name_taken,", "");
    },
    "REST refusal name_taken: is gone",
  ],
  ["a tool goes", ({ tools }) => delete tools.expose_port, "tool expose_port: is gone"],
  ["a tool needs an argument", ({ runCommand }) => runCommand.required.push("cwd"), "run_command.cwd: is now required"],
  ["an export goes", ({ sdk }) => delete sdk.values.pushTree, "SDK pushTree: is gone"],
  ["a type goes", ({ sdk }) => delete sdk.types.RunResult, "SDK type RunResult: is gone"],
  ["a method goes", ({ methods }) => delete methods.rewind, ".rewind: is gone"],
  [
    "a method needs an argument",
    ({ methods }) => methods.fork.calls[0].parameters.required.push("1"),
    "is now required",
  ],
  [
    "a method loses an option",
    ({ sdk }) => delete sdk.definitions.ForkOptions.properties.snapshot,
    "().2.snapshot: is",
  ],
  ["a command goes", ({ cli }) => delete cli["coppice secret add"], "CLI coppice secret add: is gone"],
  ["an option goes", ({ help }) => help("coppice fork", /^ {2}--count.*/, ""), "CLI coppice fork --count: is gone"],
  ["an argument is needed", ({ help }) => help("coppice status", "[name]", "<name>"), "argument 1: is now required"],
  ["a choice goes", ({ help }) => help("coppice completion", '"zsh", ', ""), 'argument 1: "zsh" is gone'],
])("it is a break when %s, and none the other way round", (_, edit, said) => {
  const changed = edited(edit);
  expect(breaksBetween(committed, changed)).toContainEqual(expect.stringContaining(said));
  expect(breaksBetween(changed, committed)).toEqual([]);
});

test.each([
  ["an argument of a tool", ({ runCommand }) => Object.assign(runCommand.properties, { cwd: number }), "cwd: string"],
  [
    "a method's result",
    ({ methods }) => methods.token.calls[0].returns.arguments.fill(number),
    "token().result: string",
  ],
  ["an option's value", ({ help }) => help("coppice list", "--all ", "--all <kind> "), "--all: takes another value"],
])("it is a break when %s changes its type", (_, edit, said) => {
  expect(breaksBetween(committed, edited(edit))).toContainEqual(expect.stringContaining(said));
});
