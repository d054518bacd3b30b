import type { ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Destination } from "./destination.js";

/** The proxy's own answer to a guest. Many programs show only the status line, so the message goes there too. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(`Coppice: ${message}`.replace(/[^ -~]/g, "?"));
    this.status = status;
  }
}

/** A refusal by a rule, which goes into the workspace's network log. */
export class Denial extends Refusal {
  readonly to: Destination;

  constructor({ host, port }: Destination, message: string) {
    super(403, message);
    this.to = { host, port };
  }
}

/** Other errors give a guest their code alone: their messages hold addresses of the host's network. */
export function asRefusal(error: unknown, attempt: string): Refusal {
  if (error instanceof Refusal) return error;
  const code = (error as NodeJS.ErrnoException | undefined)?.code ?? "the far side refused or hung up";
  return new Refusal(code === "ETIMEDOUT" ? 504 : 502, `could not ${attempt} (${code}).`);
}

export function refuseRequest(response: ServerResponse, { status, message }: Refusal): void {
  response.writeHead(status, message, { "Content-Type": "text/plain", "Content-Length": message.length + 1 });
  response.end(`${message}\n`);
}

/** Answers on a bare socket and closes it, whether or not the guest reads the answer. */
export function refuseConnection(socket: Socket, { status, message }: Refusal): void {
  const headers = `Content-Type: text/plain\r\nContent-Length: ${message.length + 1}\r\nConnection: close`;
  socket.end(`HTTP/1.1 ${status} ${message}\r\n${headers}\r\n\r\n${message}\n`, () => socket.destroy());
}

/** The upstream's own words are withheld: they may quote the request, with the host's credentials in it. */
export function upstreamRefusal(status: number, target: string): Refusal {
  if (status === 407) {
    return new Refusal(
      502,
      `the proxy on the way to ${target} wants other credentials. ` +
        "Put them in the proxy's URL in the server's environment, and restart the server.",
    );
  }
  return new Refusal(
    status === 403 ? 403 : 502,
    `the server's upstream proxy answered ${status} for ${target}. ` +
      "Check the name, ask whoever runs that proxy, or add the host to the server's no_proxy.",
  );
}
