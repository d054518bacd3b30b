import { z } from "zod";
import { roles } from "./roles.js";

export const Connector = z
  .object({
    connector_id: z.string(),
    name: z.string().describe("What the client calls itself, and where the consent sent the browser."),
    client_id: z.string().describe("The URL of its metadata document, or the id that it got by registering."),
    role: z.enum(roles),
    created_at_ms: z.int(),
    used_at_ms: z.int().nullable().describe("To the minute."),
  })
  .meta({ id: "Connector" });
export type Connector = z.infer<typeof Connector>;

/** The answer of `POST /signin/token`. */
export interface PageToken {
  token: string;
  expires_at_ms: number;
}
