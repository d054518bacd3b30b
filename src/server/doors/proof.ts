import type { IncomingMessage, Server } from "node:http";
import type { Socket } from "node:net";
import { createServer } from "node:tls";
import { proof, proofTls, routeOf, signatureOf, tlsKeyOf, tokenIdLength } from "../../contract/proof.js";
import { unknownToken } from "../../core/accounts/tokens.js";
import { refuseUpgrade, reported } from "../refusals.js";
import type { Services } from "../services.js";

const challengeForm = new RegExp(`^([0-9a-f]{${tokenIdLength}}) \\S+ (\\S+)$`);

export const asksForProof = ({ url, headers }: IncomingMessage) =>
  url === proof.path && headers.upgrade === proof.protocol;

/** Answers a client's challenge, and gives the connection back to `server` for its requests. See contract/proof.ts. */
export async function prove(services: Services, server: Server, request: IncomingMessage): Promise<void> {
  const { socket } = request;
  const challenge = String(request.headers[proof.header]);
  const [, tokenId, route] = challengeForm.exec(challenge) ?? [];
  // From here on a proxy only passes bytes, so the client could write what it likes in X-Forwarded-For.
  const remoteAddress = { value: services.addresses.clientOf(request), configurable: true };
  const serve = (connection: Socket) =>
    server.emit("connection", Object.defineProperties(connection, { remoteAddress }));
  const switching = `HTTP/1.1 101 Switching Protocols\r\nconnection: upgrade\r\nupgrade: ${proof.protocol}\r\n`;
  try {
    const hash = tokenId && (await services.core.credentials.hashThatStartsWith(tokenId));
    if (!hash) throw unknownToken();
    if (socket.destroyed) return;
    if (route === routeOf(socket, "server")) {
      socket.write(`${switching}${proof.header}: ${signatureOf(hash, challenge)}\r\n\r\n`);
      return void serve(socket);
    }
    socket.write(`${switching}\r\n`);
    const handshakeTimeout = services.settings.listening.arrivalMs;
    createServer({ ...proofTls, handshakeTimeout, pskCallback: () => tlsKeyOf(hash, challenge) }, serve)
      .on("tlsClientError", (_, secure) => secure.destroy())
      .emit("connection", socket);
  } catch (error) {
    refuseUpgrade(socket, reported(error, services.log));
  }
}
