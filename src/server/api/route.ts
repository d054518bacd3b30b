import type { Readable } from "node:stream";
import type { z } from "zod";
import type { Action } from "../../contract/accounts.js";
import type { RefusalCode } from "../../contract/errors.js";
import type { Principal } from "../../core/accounts/principal.js";
import type { WorkspaceRow } from "../../core/store/schema.js";
import type { Origins } from "../addresses.js";
import type { Services } from "../services.js";

type Call<Path, Input> = Services & {
  principal: Principal;
  input: Input;
  /** The server's and its links' origins, for URLs that are handed to people. */
  origins: Origins;
  /** The request's `Host` header. */
  host: string | undefined;
  /** The workspace that `:id` names. */
  workspace: Path extends `/workspaces/:id${string}` ? WorkspaceRow : undefined;
  /** The named parts of the path. */
  params: Record<string, string>;
  /** Aborts when the client has gone. */
  signal: AbortSignal;
  /** An upload's bytes. It fails if they are cut short. */
  body(): Readable;
};

/** One declaration gives a route its checks, its handler's types and its entry in the OpenAPI document. */
export interface Route<
  Path extends string = string,
  Input extends z.ZodType = z.ZodType,
  Answer extends z.ZodType = z.ZodType,
> {
  method: "get" | "post";
  path: Path;
  summary: string;
  action: Action;
  /** A POST's body, or a GET's query. */
  input: Input;
  answer: Answer;
  status?: 201;
  /** The refusal for input that does not fit, in place of the one that the field's name suggests. */
  invalid?: RefusalCode;
  /** Its input is mostly another program's to check, and may hold any number of values. */
  passesOn?: true;
  /** The answer is NDJSON, and `answer` describes one line. */
  stream?: true;
  /** The request's body is bytes, of any length, and `input` is its query. */
  upload?: true;
  /** The answer is bytes of this media type, and no `answer`. */
  download?: string;
  handle(call: Call<Path, z.output<Input>>): Promise<z.output<Answer> | Response>;
}

export function route<Path extends string, Input extends z.ZodType, Answer extends z.ZodType>(
  declaration: Route<Path, Input, Answer>,
): Route {
  return declaration as unknown as Route;
}
