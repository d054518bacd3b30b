import { ago, duration } from "../../contract/wording.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { shorten } from "../text.js";

export function gatewayCommands(context: Context): Subcommand[] {
  return [pair(context), devices(context), sessions(context)];
}

function pair({ client, output }: Context) {
  return new Subcommand("pair", {
    summary: "Print a code that pairs a browser with this account",
    details: "The code is good once. The device can then do all that your credential can.",
    examples: ["coppice pair", 'curl -X POST -H "X-Pairing-Code: $(coppice pair -q)" http://127.0.0.1:7420/pair'],
  })
    .option("-q, --quiet", "print the code alone")
    .action(async ({ quiet }: { quiet?: boolean }) => {
      const pairing = await client.pairingCode();
      output.result(pairing, pairing.code);
      if (!quiet)
        output.note(`Enter it on the device within ${duration(pairing.expires_at_ms - Date.now())}. It works once.`);
    });
}

function devices({ client, output }: Context) {
  const list = new Subcommand("list", { summary: "List paired devices", examples: ["coppice devices list"] }).action(
    async () => {
      const devices = await client.devices();
      const rows = devices.map(({ device_id, label, created_at_ms, used_at_ms }) => [
        device_id,
        ago(created_at_ms),
        used_at_ms === null ? "never" : ago(used_at_ms),
        shorten(label, 80),
      ]);
      output.list(
        { devices },
        ["DEVICE", "PAIRED", "USED", "BROWSER"],
        rows,
        "No device is paired. Pair one: coppice pair",
      );
    },
  );
  const revoke = new Subcommand("revoke", {
    summary: "Revoke a device",
    details: "Its sessions, event streams and terminals end, and so do devices that were paired through it.",
    examples: ["coppice devices revoke DEVICE"],
  })
    .argument("<device>", "the id, from `coppice devices list`")
    .action(async (id: string) => output.result({ device: await client.revokeDevice(id) }, `Revoked ${id}.`));
  return new Subcommand("devices", { summary: "List and revoke paired devices", examples: ["coppice devices list"] })
    .addCommand(list, { isDefault: true })
    .addCommand(revoke);
}

function sessions({ client, output }: Context) {
  const list = new Subcommand("list", { summary: "List MCP sessions", examples: ["coppice sessions list"] }).action(
    async () => {
      const sessions = await client.sessions();
      const rows = sessions.map(({ session_id, label, workspace_id, created_at_ms, used_at_ms }) => [
        session_id,
        workspace_id ?? "any",
        ago(created_at_ms),
        ago(used_at_ms),
        shorten(label ?? "", 80),
      ]);
      output.list({ sessions }, ["SESSION", "WORKSPACE", "OPENED", "USED", "LABEL"], rows, "No MCP session is open.");
    },
  );
  const end = new Subcommand("end", {
    summary: "End an MCP session",
    details: "Its token and event streams end. Commands that it started run on.",
    examples: ["coppice sessions end SESSION"],
  })
    .argument("<session>", "the id, from `coppice sessions list`")
    .action(async (id: string) => output.result({ session: await client.endSession(id) }, `Ended ${id}.`));
  return new Subcommand("sessions", { summary: "List and end MCP sessions", examples: ["coppice sessions list"] })
    .addCommand(list, { isDefault: true })
    .addCommand(end);
}
