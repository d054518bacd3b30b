import { z } from "zod";

export const CodeSummary = z
  .object({
    project: z.string().nullable().describe("The name of the directory that was pushed, or of the repository."),
    files: z.int().describe("Changed since the push or the clone."),
    added: z.int(),
    removed: z.int(),
    unpulled: z
      .object({
        files: z.int(),
        refs: z
          .array(z.string())
          .describe("The first 20 other branches, worktrees and stashes with work of their own, in words."),
      })
      .nullable()
      .describe("The work that no apply or pull to a branch has brought home. Null when there is none."),
    current: z.boolean().describe("False when the workspace may have changed since it was read."),
    read_at_ms: z.int(),
  })
  .meta({ id: "CodeSummary" });
export type CodeSummary = z.infer<typeof CodeSummary>;

export const FreshSummary = z.object({
  code: CodeSummary.extend({ state: z.string().describe("Stands for the changed files as they are.") })
    .nullable()
    .describe("Null for a workspace with no code."),
});
export type FreshSummary = z.infer<typeof FreshSummary>;

export const PulledRequest = z.object({
  how: z.enum(["apply", "branch"]),
  ids: z
    .array(z.string().regex(/^\w{1,64}$/))
    .max(1000)
    .describe("The `state` that was brought home, and the commits."),
  undone: z.boolean().nullish().describe("The apply was undone, so they no longer count as pulled."),
});
export type PulledRequest = z.infer<typeof PulledRequest>;
