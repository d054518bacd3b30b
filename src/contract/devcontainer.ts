// devcontainer.json, as https://containers.dev/implementors/json_reference/ has it.

import { findNodeAtLocation, getNodeValue } from "jsonc-parser";
import { z } from "zod";
import { textStart } from "./cut.js";
import { refusal } from "./errors.js";
import { imageLimits } from "./image-refusals.js";
import { ConfigProblem, jsonTree } from "./jsonc.js";

const mostAtOnce = 32;
const mostPorts = 100;

const text = (error: string) => z.string({ error }).regex(/^[^\0]*$/, "holds a NUL character");
const Line = z.union([text(""), z.array(text(""))]);
const Command = z
  .union(
    [
      Line,
      z
        .record(z.string(), Line)
        .refine((all) => Object.keys(all).length <= mostAtOnce, `has over ${mostAtOnce} commands`),
    ],
    { error: "must be a string, an array of strings, or an object whose values are either" },
  )
  .nullish();
export type Command = z.infer<typeof Command>;

const Value = z.union([text(""), z.number(), z.boolean(), z.null()], { error: "must be a string" });
const Variables = z
  .record(z.string().regex(/^[^=\0]+$/), Value, {
    error: ({ code }) => (code === "invalid_key" ? "is no name for a variable" : "must be an object of strings"),
  })
  .nullish();
const notPort = "must be a port from 1 to 65535, or HOST:PORT";
const Port = z
  .union([z.int(), z.string().regex(/^([\w.-]+:)?\d+$/, notPort)], { error: notPort })
  .refine((port) => portOf(port) >= 1 && portOf(port) <= 65_535, notPort);
export const portOf = (port: string | number) => Number(String(port).split(":").at(-1));

const Word = text("must be a string").nullish();

/** Other keys stay in it, so that each can be named. */
export const Devcontainer = z.looseObject(
  {
    image: Word,
    containerUser: Word,
    remoteUser: Word,
    workspaceFolder: Word,
    containerEnv: Variables,
    remoteEnv: Variables,
    forwardPorts: z.array(Port, { error: "must be an array" }).max(mostPorts, `has over ${mostPorts} ports`).nullish(),
    onCreateCommand: Command,
    updateContentCommand: Command,
    postCreateCommand: Command,
    postStartCommand: Command,
    postAttachCommand: Command,
  },
  { error: "must be an object" },
);
export type Devcontainer = z.infer<typeof Devcontainer>;

/** @throws the refusal, with the line. */
export function parseDevcontainer(bytes: Uint8Array, file: string): Devcontainer {
  const invalid = (why: string) => refusal("invalid_devcontainer", { detail: `${file}: ${why}` });
  if (bytes.length > imageLimits.devcontainerBytes) throw invalid(`It is over ${imageLimits.devcontainerBytes} bytes.`);
  if (bytes.includes(0)) throw invalid("It is not UTF-8 text, and may be UTF-16. Save it as UTF-8.");
  const source = new TextDecoder().decode(bytes);
  let tree: ReturnType<typeof jsonTree>;
  try {
    tree = jsonTree(source);
  } catch (error) {
    throw error instanceof ConfigProblem ? invalid(error.message) : error;
  }
  if (!tree) throw invalid("It is empty.");
  const { data, error } = Devcontainer.safeParse(getNodeValue(tree));
  if (data) return data;
  const { path, message } = error.issues[0] as z.core.$ZodIssue;
  const { offset } = findNodeAtLocation(tree, path as string[]) ?? tree;
  const line = source.slice(0, offset).split(/\r\n?|\n/).length;
  throw invalid(`At line ${line}, ${textStart(path.join("."), 200) || "the whole"} ${message}.`);
}

/** Replaces each `${NAME:ARGUMENT:DEFAULT}` that `lookUp` knows. Others may be a shell's, and stay. */
export function substitute(
  template: string,
  lookUp: (name: string, argument: string, otherwise: string) => string | undefined,
): string {
  return template.replace(
    /\$\{(\w+)(?::([^:{}]*)(?::([^{}]*))?)?\}/g,
    (whole, name, argument = "", otherwise = "") => lookUp(name, argument, otherwise) ?? whole,
  );
}

export const isLocalEnv = (name: string) => name === "localEnv" || name === "env";

/** The variables of the user's machine that keys with an effect ask for. */
export function localEnvNames(config: Devcontainer): string[] {
  const names = new Set<string>();
  const honoured = JSON.stringify(Object.keys(Devcontainer.shape).map((key) => config[key]));
  substitute(honoured, (name, argument) => void (isLocalEnv(name) && argument && names.add(argument)));
  return [...names];
}
