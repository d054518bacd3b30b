import { SUPPORTED_PROTOCOL_VERSIONS } from "@modelcontextprotocol/server";
import { toolbox } from "./toolbox.js";

/** Plain data. The build puts its value in this file's place, so that reading it loads neither the SDK nor a tool. */
export const catalogue = {
  /** Those that open with `initialize`. */
  revisions: SUPPORTED_PROTOCOL_VERSIONS,
  tools: toolbox.map(({ tool, listing }) => ({ needs: [tool.action].flat(), isLocal: tool.local ?? false, listing })),
};
