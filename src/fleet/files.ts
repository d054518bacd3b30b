import { refusal } from "../contract/errors.js";
import { asRefusal } from "../core/failures.js";
import { sendInBatches } from "../sandbox/file-server/input.js";
import { resultOf } from "../sandbox/file-server/protocol.js";
import type { FileCall, FileInput, Files } from "../sandbox/machine.js";
import type { FleetGuests } from "./guests.js";
import type { Line } from "./nodes/node.js";
import { newHandle } from "./nodes/streams.js";

const unavailable = (error: unknown) => Promise.reject(asRefusal(error, "workspace_unavailable"));

/** A call runs on its guest's node. A break in the connection cuts it off, and it is not made again. */
export class FleetFiles implements Files {
  constructor(private readonly guests: FleetGuests) {}

  async call(call: FileCall, input: FileInput | undefined, signal: AbortSignal): Promise<unknown> {
    const node = this.guests.use(call.guest);
    if (!node) throw refusal("workspace_stopping", { detail: "The workspace is not running." });
    // With no step between, so that no later question of whether the guest is idle gets to the node first.
    return node.line().then((line) => this.callOver(line, call, input, signal), unavailable);
  }

  private async callOver(line: Line, call: FileCall, input: FileInput | undefined, signal: AbortSignal) {
    signal.throwIfAborted();
    const handle = newHandle();
    const answering = line.call("callFiles", call, handle, input !== undefined);
    // A beat that was sent before the call came may have found the guest idle.
    this.guests.use(call.guest);

    let cutBy: unknown;
    const cut = (error: unknown) => {
      cutBy ??= error;
      line.notify("close", handle);
    };
    const cancel = () => cut(signal.reason);
    signal.addEventListener("abort", cancel);
    if (input) {
      let isWanted = true;
      const feed = async (chunks: Buffer[] | null) => (isWanted = await line.call("feedFiles", handle, chunks));
      sendInBatches(input, feed)
        .then(() => feed(null))
        .catch((error) => isWanted && cut(error));
    }
    const answer = await answering.catch(unavailable).finally(() => signal.removeEventListener("abort", cancel));
    if ("failure" in answer && cutBy) throw cutBy;
    return resultOf(answer);
  }
}
