// What a client is told before it calls anything.
import type { Tool as Listing } from "@modelcontextprotocol/server";
import { version } from "../contract/version.js";
import type { Caller, Reach } from "./caller.js";
import { catalogue } from "./catalogue.js";

const instructions = `Coppice gives you Linux environments whose files persist and that fork in milliseconds. The loop:
1. push_code brings the local working tree to ~/work, if that tool is listed. Or create_environment, with \`repo\` to clone.
2. run_command to install and build, once. It has no shell unless you pass ["sh", "-c", "..."]. After 50 s it gives a job for get_job.
3. checkpoint_environment with \`count\` forks it for several attempts. Change each with edit_file and write_file; see it with read_file and search_files.
4. run_many tests them all, as in environments "app-*", and gives one table. diff_environment shows what a pull of one would bring, and merge_environment takes the work of one into another.
5. pull_code brings the winner home, and its \`undo\` takes an apply back. delete_environment archives the rest, and takes the same patterns.
When your own code has moved on, push_code with \`merge\` brings it to "app-*" and keeps their work. list_environments says whose work was never pulled.
To show an app: set_service, then expose_port. Services come back after a pause; plain processes do not. Idle environments pause by themselves, and keep their files.
snapshot_environment and rewind_environment undo a risky change.
UNKNOWN and STILL RUNNING are neither success nor failure. Do not run the command again: get_job has its real outcome.`;

export const introduction = ({ watched }: Caller) => ({
  capabilities: { tools: watched ? { listChanged: true } : {} },
  serverInfo: { name: "coppice", title: "Coppice", version },
  instructions,
});

/** `external` is the part of `tools` that external servers offer. */
export async function toolsOf(caller: Caller, isLocal: boolean) {
  const reach = await caller.reach();
  const external = reach.actions.includes("external.use") ? await caller.external.list() : [];
  return { tools: [...listTools(reach, isLocal), ...external], external };
}

export function listTools({ actions, workspace_id }: Reach, isLocal = false): Listing[] {
  const listings = catalogue.tools
    .filter((tool) => tool.needs.every((action) => actions.includes(action)) && (isLocal || !tool.isLocal))
    .map(({ listing }) => listing);
  return workspace_id ? listings.map(withDefaultEnvironment) : listings;
}

function withDefaultEnvironment(listing: Listing): Listing {
  const { properties, required } = listing.inputSchema;
  if (!properties?.environment) return listing;
  const environment = { type: "string", description: "Leave it out: you have one environment, and it is the default." };
  const changed = {
    properties: { ...properties, environment },
    required: required?.filter((name) => name !== "environment"),
  };
  return { ...listing, inputSchema: { ...listing.inputSchema, ...changed } };
}
