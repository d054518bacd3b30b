import type { IncomingMessage } from "node:http";
import type { Socket } from "node:net";
import { authority, oneSpelling, parseAuthority } from "../egress/destination.js";
import type { Target } from "../egress/messages.js";
import type { Route } from "../egress/routes.js";
import type { Brokerage } from "./brokerage.js";

/** The host of a secret, at the end of a tunnel that the broker has opened. Every request in it goes there. */
export class Site {
  constructor(
    readonly route: Route,
    readonly brokerage: Brokerage,
    private readonly defaultPort: number,
    private readonly dial: () => Promise<Socket>,
    /** Connected already, for the first request. */
    private spare: Socket | undefined,
  ) {
    spare?.once("end", spare.destroySoon).resume();
  }

  /** A request's own idea of its host counts only as a spelling of the one that was dialled. */
  targetOf({ url = "", headers }: IncomingMessage): Target {
    const { to } = this.route;
    const claimed = parseAuthority(headers.host ?? "", this.defaultPort)?.host;
    const host = claimed && oneSpelling(claimed) === oneSpelling(to.host) ? claimed : to.host;
    const rest = url.replace(/^[a-z][\w+.-]*:\/\/[^/?#]*/i, "");
    return {
      to,
      host: authority({ host, port: to.port }).replace(new RegExp(`:${this.defaultPort}$`), ""),
      path: rest.startsWith("/") || url === "*" ? rest : `/${rest}`,
    };
  }

  async open(): Promise<Socket> {
    const { spare } = this;
    this.spare = undefined;
    return spare?.writable ? spare : this.dial();
  }

  close(): void {
    this.spare?.destroy();
  }
}
