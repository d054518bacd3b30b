import { guestPort, listeningPort } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { interruptible } from "../interrupt.js";

export function forwardCommands({ client, output }: Context): Subcommand[] {
  const forward = new Subcommand("forward", {
    summary: "Reach a workspace's TCP port, such as a database's, from this machine",
    details:
      "It listens on 127.0.0.1 until Ctrl-C, and meanwhile the workspace does not pause for idleness. " +
      "A connection wakes a paused workspace.",
    examples: ["coppice forward app 5432", "coppice forward app 5432 --local-port 15432"],
  })
    .argument("<name>", "the workspace")
    .argument("<port>", "the port in the workspace")
    .option("--local-port <port>", "the port on this machine; 0 picks a free one (default: the same)", listeningPort)
    .action(async (name: string, portText: string, options: { localPort?: number }) => {
      const port = guestPort(portText);
      const { host, localPort, close, ended } = await client.forward(name, port, {
        localPort: options.localPort,
        onError: (error) => output.error(error.message),
      });
      const failure = await interruptible((signal) => {
        signal.addEventListener("abort", close);
        output.result({ host, local_port: localPort, port }, `${host}:${localPort}`);
        output.note(`It leads to port ${port} of ${name}, for every program on this machine. Ctrl-C ends it.`);
        return ended;
      });
      if (failure) throw failure;
    });
  return [forward];
}
