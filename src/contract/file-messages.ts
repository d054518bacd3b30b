import { z } from "zod";
import { Authority } from "./accounts.js";
import { fileLimits } from "./files.js";

const argument = z
  .string()
  .min(1)
  .max(4096)
  .regex(/^[^\0]*$/, "must not hold a NUL");
const oneLine = argument.regex(/^[^\n]*$/, "must be one line");
const count = z.coerce.number<number>().int();

export const FileRequest = Authority.extend({
  path: argument.describe("Absolute, under ~, or relative to $HOME/work if that exists, or else to $HOME."),
  default_cwd: argument.optional().describe("Takes the place of $HOME/work, if the workspace has this directory."),
});
export type FileRequest = z.infer<typeof FileRequest>;

export const ListRequest = FileRequest.extend({
  offset: count.min(1).default(1).describe("The first line or entry to give, from 1."),
  limit: count.min(1).default(2000).describe(`How many to give. An answer has at most ${fileLimits.pageLines}.`),
});
export type ListRequest = z.infer<typeof ListRequest>;

export const ReadRequest = ListRequest.extend({
  skip_bytes: count.min(0).default(0).describe("Of the first line, to read on in one that was cut."),
  max_bytes: count.min(16).max(fileLimits.pageBytes).default(fileLimits.pageBytes),
});
export type ReadRequest = z.infer<typeof ReadRequest>;

export const UploadRequest = FileRequest.extend({
  mode: z
    .string()
    .regex(/^0?[0-7]{3}$/, "must be octal, such as 755")
    .default("644")
    .describe("In octal, for a file that is new."),
});
export type UploadRequest = z.infer<typeof UploadRequest>;

export const EditRequest = FileRequest.extend({
  old_text: z.string().min(1, "must not be empty; to make a file, write it"),
  new_text: z.string(),
  replace_all: z.boolean().default(false),
});
export type EditRequest = z.infer<typeof EditRequest>;

export const SearchRequest = FileRequest.extend({
  path: FileRequest.shape.path.default("."),
  pattern: oneLine.optional().describe("A Perl-compatible regular expression. Without it, files are listed."),
  glob: oneLine.optional().describe("With a slash it matches the path from `path`, and otherwise the name."),
  literal: z.boolean().default(false),
  ignore_case: z.boolean().default(false),
  include_ignored: z.boolean().default(false).describe("Also look in .git, and in what git ignores."),
  context: z.int().min(0).max(20).default(0).describe("Lines to give around each match."),
  offset: z.int().min(1).default(1),
  limit: z.int().min(1).default(200),
});
export type SearchRequest = z.infer<typeof SearchRequest>;

export const FileInfo = z
  .object({
    path: z.string().describe("Absolute; in a listing, the name alone."),
    type: z.enum(["file", "directory", "symlink", "other"]),
    size: z.int(),
    mode: z.string().describe("In octal."),
    modified_at_ms: z.number(),
    target: z.string().optional().describe("A symlink's."),
  })
  .meta({ id: "FileInfo" });
export type FileInfo = z.infer<typeof FileInfo>;

export const Listing = z.object({ path: z.string(), entries: z.array(FileInfo), total: z.int() });
export type Listing = z.infer<typeof Listing>;

export const TextPage = z.object({
  type: z.literal("text"),
  path: z.string(),
  size: z.int(),
  first_line: z.int(),
  lines: z.array(z.string()).describe("Without LF, CRLF or a BOM."),
  total_lines: z.int(),
  lossy: z.boolean().describe("Bytes that are not UTF-8 were given as U+FFFD."),
  next: z.object({ offset: z.int(), skip_bytes: z.int() }).nullable().describe("What to ask for the rest."),
});
export type TextPage = z.infer<typeof TextPage>;

export const FileContent = z.discriminatedUnion("type", [
  TextPage,
  z.object({ type: z.literal("image"), path: z.string(), size: z.int(), media_type: z.string(), data_b64: z.string() }),
]);
export type FileContent = z.infer<typeof FileContent>;

export const Written = z.object({ path: z.string(), bytes: z.int(), created: z.boolean() });
export type Written = z.infer<typeof Written>;

export const Edited = z.object({
  path: z.string(),
  replacements: z.int(),
  lines: z.array(z.int()).describe("Where the first 20 began, before the edit."),
});
export type Edited = z.infer<typeof Edited>;

export const Found = z.object({
  results: z.array(
    z.object({
      path: z.string(),
      line: z.int().optional(),
      text: z.string().optional(),
      is_context: z.boolean().optional(),
      is_cut: z.boolean().optional(),
    }),
  ),
  total: z.int(),
  complete: z
    .boolean()
    .describe("False when there may be more than `total`: the search stopped at its limit, or has `problems`."),
  problems: z.string().optional().describe("Files that could not be searched, and why."),
});
export type Found = z.infer<typeof Found>;
