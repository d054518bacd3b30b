// The file server's helper. It is built as one file with nothing lazy in it, so all of its code is loaded by now.
import { Socket } from "node:net";
import { refusal } from "../../../contract/errors.js";
import { exclusion } from "../../../sync/replace.js";
import { Inbox } from "../input.js";
import { answerOf, failureOf, fds, type Request, receive, type Setup, send } from "../protocol.js";
import { table } from "../table.js";
import { confine } from "./confine.js";
import { takeLease } from "./lease.js";
import { exit, watchTurns } from "./turns.js";

type Operation = (args: unknown, input: AsyncIterable<Buffer>) => unknown;

const operations = new Map(Object.entries(table) as [string, Operation][]);
const cutOff = () => refusal("workspace_stopping", { detail: "The call's input was cut off." });

async function serve(): Promise<void> {
  const setup: Setup = JSON.parse(process.argv[2] ?? "");
  confine(setup);
  exclusion.take = takeLease;
  let input = new Inbox();
  watchTurns(setup.stallSeconds, () => input.end(cutOff()));

  // Only now: with its first stream, libuv opens /dev/null and keeps it.
  const requests = new Socket({ fd: fds.requests, writable: false });
  const answers = new Socket({ fd: fds.answers, readable: false }).on("error", exit);
  const run = async (name: string, args: unknown, input: Inbox) => {
    const answer = await answerOf(() => {
      const operation = operations.get(name);
      if (!operation) throw new Error(`the file server has no operation ${name}: upgrade its node`);
      return operation(args, input);
    });
    input.end(cutOff());
    try {
      void send(answers, answer);
    } catch (error) {
      void send(answers, { failure: failureOf(error) });
    }
  };

  void send(answers, { result: "confined" });
  try {
    for await (const request of receive<Request>(requests)) {
      if ("name" in request) {
        input = new Inbox();
        void run(request.name, request.args, input);
      } else if ("chunks" in request) await input.put(request.chunks);
      else input.end(request.end === "whole" ? "whole" : cutOff());
    }
  } finally {
    input.end(cutOff());
    setImmediate(exit);
  }
}

void serve();
