import { isUtf8 } from "node:buffer";
import type { WebSocket } from "ws";
import { describeRefusal } from "../../contract/errors.js";
import { type TerminalEnd, TerminalRequest, TerminalSize } from "../../contract/gateway.js";
import { detachCodes } from "../../contract/gateway-terms.js";
import type { EndCause, Outcome } from "../../contract/jobs.js";
import { describeExceeded } from "../../contract/plan-terms.js";
import { authorize } from "../../core/accounts/principal.js";
import type { Terminal } from "../../sandbox/machine.js";
import { parseInput } from "../api/input.js";
import { closeCodes, type SocketCall, sent } from "./socket.js";

const notices: Partial<Record<EndCause, string>> = {
  pause: "the workspace was paused; its files are kept",
  crash: "the workspace's PID 1 died; its files are kept",
  memory: "the shell was killed; the workspace's files are kept",
  cancel: "the terminal's job was cancelled",
  timeout: "the terminal has reached its time limit",
  lost: "the server lost track of the shell",
};

export async function serveTerminal(call: SocketCall): Promise<void> {
  const { core, principal, address, query, need, accept } = call;
  const workspace = await core.workspaces.find(principal.accountId, need("workspace"));
  const deed = { principal, address, action: "workspaces.terminal", workspace };
  await core.audit.checking(deed, () => authorize(principal, "workspace.exec", workspace));
  const request = parseInput(TerminalRequest, {
    cols: Number(query.get("cols") ?? 80),
    rows: Number(query.get("rows") ?? 24),
    mcp: query.get("mcp") === "1",
  });
  const kept = query.has("terminal") ? core.terminals.find(principal, workspace, need("terminal")) : undefined;
  const shell = kept ?? (await core.terminals.open(principal, workspace, request));
  const detail = kept && { detail: { job: kept.id } };
  await core.audit.record({ ...deed, ...detail });
  const socket = accept();
  if (!kept) return socket ? join(call, socket, shell.terminal, shell.ended) : void shell.terminal.destroy();
  if (!socket) return;

  const attachment = kept.keeper.attach();
  if (query.has("cols") || query.has("rows")) attachment.resize(request);
  attachment.on("lost", (why: keyof typeof detachCodes) => socket.close(detachCodes[why], why));
  // A reader must know where the past ends, so as not to answer the questions that programs asked of a terminal then.
  socket.send(attachment.read(), { binary: true });
  await join(call, socket, attachment, kept.ended);
}

/** Until the shell ends. When the socket or its credential ends first, the terminal is destroyed. */
async function join({ core, principal }: SocketCall, socket: WebSocket, terminal: Terminal, ended: Promise<Outcome>) {
  const unwatch = core.credentials.whenOver(principal, () => {
    socket.close(closeCodes.revoked, "the credential was revoked, or has expired");
    terminal.destroy();
  });
  socket.on("close", () => {
    unwatch();
    terminal.destroy();
  });
  socket.on("message", (data: Buffer, binary) => {
    const resize = binary ? undefined : asResize(data);
    if (resize === undefined) {
      if (!terminal.write(data) && !terminal.destroyed) socket.pause();
    } else if (resize) terminal.resize(resize);
  });
  for (const event of ["drain", "close"]) terminal.on(event, () => socket.resume());

  await sendOutput(terminal, socket);
  // A kept shell may run on for days, and this socket is not to be remembered meanwhile.
  if (socket.readyState !== socket.OPEN) return;
  const { exit_code, signal, ended_by, pause_reason, exceeded } = await ended;
  const limits = ended_by === "memory" || exit_code === 126 ? describeExceeded(exceeded) : [];
  for (const text of [ended_by && notices[ended_by], pause_reason && describeRefusal(pause_reason), ...limits])
    if (text) await sent(socket, `\r\ncoppice: ${text.replaceAll("\n", "\r\n")}\r\n`);
  socket.close(closeCodes.done, JSON.stringify({ exit_code, signal } satisfies TerminalEnd));
}

/** Undefined for input; null for a resize to no possible size, which must not be typed into the shell either. */
function asResize(frame: Buffer): TerminalSize | null | undefined {
  if (frame.length > 256 || !frame.includes('"resize"')) return undefined;
  try {
    const message = JSON.parse(frame.toString());
    return message.type === "resize" ? (TerminalSize.safeParse(message).data ?? null) : undefined;
  } catch {
    return undefined;
  }
}

/** Text frames, which every client reads, never cut inside a character. Other bytes go in binary frames, unchanged. */
async function sendOutput(terminal: Terminal, socket: WebSocket): Promise<void> {
  let held = Buffer.alloc(0);
  try {
    for await (const chunk of terminal) {
      const data = Buffer.concat([held, chunk]);
      const cut = /([\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2})$/.exec(
        data.subarray(-3).toString("latin1"),
      );
      const whole = data.subarray(0, data.length - (cut?.[0].length ?? 0));
      held = data.subarray(whole.length);
      if (whole.length > 0) await sent(socket, whole, !isUtf8(whole));
    }
  } catch {
    // The terminal was hung up.
  }
  if (held.length > 0) await sent(socket, held, true);
}
