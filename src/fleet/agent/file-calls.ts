import { refusal } from "../../contract/errors.js";
import { Inbox } from "../../sandbox/file-server/input.js";
import { answerOf } from "../../sandbox/file-server/protocol.js";
import type { FileCall, Files } from "../../sandbox/machine.js";
import type { Handles } from "./handles.js";

/** Guests' file servers, as one connection may call them. Closing a call's handle cancels it. */
export function fileCalls(files: Files, handles: Handles) {
  const inputs = new Map<number, Inbox>();
  return {
    /** A failure is part of the answer, since the channel would drop an error's path. */
    async callFiles(call: FileCall, handle: number, hasInput: boolean) {
      const [input, left] = [new Inbox(), new AbortController()];
      inputs.set(handle, input);
      handles.open(handle, {
        close() {
          left.abort(refusal("workspace_stopping"));
          input.end(left.signal.reason);
          inputs.delete(handle);
        },
      });
      const answer = await answerOf(() => files.call(call, hasInput ? input : undefined, left.signal));
      handles.close(handle);
      return answer;
    },

    /** With null, the input is whole. Resolves to whether more is wanted. */
    async feedFiles(handle: number, chunks: Buffer[] | null) {
      if (chunks) return (await inputs.get(handle)?.put(chunks)) ?? false;
      inputs.get(handle)?.end("whole");
      return false;
    },
  };
}
