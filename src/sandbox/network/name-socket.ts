import { createSocket, type RemoteInfo, type Socket } from "node:dgram";
import { closeSync } from "node:fs";
import { nameServer } from "../image/environment.js";
import { bind } from "../linux/libc.js";
import { addressBytes, bigEndian16, socketAddress } from "./bytes.js";

const sendto = bind<[number, Buffer, number, number, Buffer, number]>(
  "sendto",
  ["int", "void *", "size_t", "int", "void *", "uint"],
  "long",
);
const MSG_DONTWAIT = 0x40;
/** Version 4, 20 bytes long, 64 hops, UDP. The kernel fills in the total length, the id and the checksum. */
const ipHeaderStart = Buffer.of(0x45, 0, 0, 0, 0, 0, 0, 0, 64, 17, 0, 0);
const noChecksum = Buffer.alloc(2);

/**
 * UDP at a guest's name server, without holding port 53, which would keep the guest from listening on 0.0.0.0:53.
 * Questions are diverted to another port, and replies leave by a raw socket. No rule can change their port instead:
 * newer kernels let nftables write to no packet in a user namespace.
 */
export class NameSocket {
  private readonly questions: Socket;
  private closed = false;

  constructor(
    udp: number,
    private readonly raw: number,
    replyTo: (query: Buffer) => Promise<Buffer | undefined>,
  ) {
    this.questions = createSocket("udp4", (query, from) => {
      // A reply that cannot be sent is lost, as any datagram may be.
      replyTo(query)
        .then((reply) => reply && this.send(reply, from))
        .catch(() => {});
    });
    this.questions.on("error", () => {}).bind({ fd: udp });
  }

  close(): void {
    this.closed = true;
    this.questions.close();
    closeSync(this.raw);
  }

  private send(reply: Buffer, { address, port }: RemoteInfo): void {
    if (this.closed) return;
    const ip = [ipHeaderStart, addressBytes(nameServer.host), addressBytes(address)];
    const udp = [...[nameServer.port, port, 8 + reply.length].map(bigEndian16), noChecksum];
    const packet = Buffer.concat([...ip, ...udp, reply]);
    const to = socketAddress({ host: address, port });
    sendto(this.raw, packet, packet.length, MSG_DONTWAIT, to, to.length);
  }
}
