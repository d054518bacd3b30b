import { z } from "zod";
import { Refusal } from "../../contract/errors.js";
import { fileLimits } from "../../contract/files.js";
import { describeFound, describeListing, describePage, pathText } from "../file-text.js";
import { counted } from "../text.js";
import { environment, readOnly, type Tool, tool } from "../tool.js";

const path = z
  .string()
  .describe("Absolute, under ~, or relative to ~/work if it exists, or else to the image's WORKDIR or ~.");
const from = (description: string) => z.int().optional().meta({ minimum: 1, description });
const flag = (description: string) => z.boolean().optional().describe(description);
const pageBytes = 8800;

const readFile = tool({
  name: "read_file",
  title: "Read a file, or list a directory",
  description:
    "Gives a text file's lines, each after its number and a tab, about 9 KB at a time, with the total and how to " +
    `get the rest. A PNG, JPEG, GIF or WebP of up to ${fileLimits.imageBytes / 2 ** 20} MiB comes as an image; ` +
    "other binaries are refused. A directory is listed. A paused environment stays paused.",
  input: z.strictObject({
    environment,
    path,
    offset: from("The first line or entry to give. Default: 1."),
    limit: from("How many to give at most."),
    skip_bytes: z.int().optional().meta({ minimum: 0, description: "To read on in a long line that was cut." }),
  }),
  annotations: readOnly,
  action: "workspace.read",
  async run({ environment, path, offset = 1, limit, skip_bytes }, { client, session }) {
    const { files } = client.workspace(environment);
    const page = { offset, limit, defaultCwd: session?.cwd };
    try {
      // A byte that is not UTF-8 takes three when it is shown.
      for (const maxBytes of [pageBytes, Math.floor(pageBytes / 3)]) {
        const content = await files.read(path, { ...page, skipBytes: skip_bytes, maxBytes });
        if (content.type === "image") {
          const text = `${pathText(content.path)}: ${content.media_type}, ${counted(content.size, "byte")}.`;
          return { text, isError: false, image: { data: content.data_b64, mimeType: content.media_type } };
        }
        const text = describePage(content);
        if (text) return text;
      }
      throw new Error("The server sent a longer line than was asked for.");
    } catch (error) {
      if (!(error instanceof Refusal && error.code === "is_a_directory")) throw error;
      return describeListing(await files.list(path, page), offset);
    }
  },
});

const writeFile = tool({
  name: "write_file",
  title: "Write a file",
  description:
    "Makes or replaces a whole file with exactly this text, all at once, and makes its parent directories. A file " +
    "that exists keeps its mode and owner, and a symlink is written through. To change a part, use edit_file.",
  input: z.strictObject({ environment, path, content: z.string().describe("Written as UTF-8.") }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: true, openWorldHint: false },
  action: "workspace.write",
  async run({ environment, path, content }, { client, session }) {
    const written = await client.workspace(environment).files.write(path, content, { defaultCwd: session?.cwd });
    return `${written.created ? "Created" : "Replaced"} ${pathText(written.path)} (${counted(written.bytes, "byte")}).`;
  },
});

const editFile = tool({
  name: "edit_file",
  title: "Edit a file",
  description:
    "Replaces an exact text in a file, and leaves every other byte alone. Give the text as read_file showed it, " +
    "without the line numbers; the file keeps its CRLF or BOM. If the text is missing, or occurs more than once " +
    "without replace_all, nothing changes. Edits of one file may be sent together.",
  input: z.strictObject({
    environment,
    path,
    old_text: z.string().describe("Exactly as in the file, indentation included, and enough of it to be unique."),
    new_text: z.string().describe("What takes its place."),
    replace_all: flag("Replace every occurrence."),
  }),
  annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: false },
  action: "workspace.write",
  async run({ environment, path, old_text, new_text, replace_all }, { client, session }) {
    const options = { replaceAll: replace_all, defaultCwd: session?.cwd };
    const { replacements, lines, ...file } = await client
      .workspace(environment)
      .files.edit(path, old_text, new_text, options);
    const where = `line${lines.length > 1 ? "s" : ""} ${lines.join(", ")}${replacements > lines.length ? " and later" : ""}`;
    return `Edited ${pathText(file.path)}: ${counted(replacements, "replacement")}, at ${where}.`;
  },
});

const searchFiles = tool({
  name: "search_files",
  title: "Search files by content or name",
  description:
    "With pattern, gives the matching lines as path:line:text, and skips binaries and symlinks. Without it, lists " +
    "the files that glob matches, or all of them. It skips .git and what git ignores, unless include_ignored is " +
    "set or path is itself an ignored directory. A paused environment stays paused.",
  input: z.strictObject({
    environment,
    pattern: z.string().optional().describe("A Perl-compatible regular expression, matched within each line."),
    glob: z.string().optional().describe("Only these files: by name, as *.{ts,tsx}, or from path, as src/**/*.ts."),
    path: path
      .optional()
      .describe("The directory or file to search. Default: ~/work if it exists, or else the image's WORKDIR or ~."),
    literal: flag("Take pattern as plain text."),
    ignore_case: flag("In both pattern and glob."),
    include_ignored: flag("Also search .git, and what git ignores."),
    context: z.int().optional().meta({ minimum: 0, maximum: 20, description: "Lines to show around each match." }),
    offset: from("The first result to give. Default: 1."),
  }),
  annotations: readOnly,
  action: "workspace.read",
  async run(
    { environment, pattern, glob, path, ignore_case, include_ignored, offset = 1, ...rest },
    { client, session },
  ) {
    const found = await client.workspace(environment).files.search({
      ...rest,
      pattern: pattern || undefined,
      glob: glob || undefined,
      path: path || undefined,
      ignoreCase: ignore_case,
      includeIgnored: include_ignored,
      offset,
      limit: 1000,
      defaultCwd: session?.cwd,
    });
    const skipped = [
      ...(pattern ? ["binaries"] : []),
      ...(include_ignored ? [] : [".git and what git ignores (include_ignored adds those)"]),
    ];
    return describeFound(found, offset) + (skipped.length ? `\n[Not searched: ${skipped.join("; ")}.]` : "");
  },
});

export const fileTools: Tool[] = [readFile, writeFile, editFile, searchFiles];
