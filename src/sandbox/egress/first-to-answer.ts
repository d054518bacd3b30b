import { isIP, type Socket } from "node:net";

const HEAD_START_MS = 250;
const ADDRESSES_PER_FAMILY = 3;

/**
 * Dials the addresses in turn, each with a head start on the next, and keeps the first that connects (RFC 8305).
 * Node's `autoSelectFamily` gives up on an attempt when it starts the next, and so fails on a slow line.
 */
export function firstToAnswer(addresses: string[], dial: (address: string) => Socket, signal: AbortSignal) {
  return new Promise<Socket>((resolve, reject) => {
    signal.throwIfAborted();
    const untried = alternating(addresses);
    const trying = new Set<Socket>();
    let timer: NodeJS.Timeout | undefined;

    const stop = () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", giveUp);
      for (const socket of trying) socket.destroy();
      trying.clear();
    };
    const fail = (error: unknown) => {
      stop();
      reject(error);
    };
    const giveUp = () => fail(signal.reason);
    const tryNext = () => {
      clearTimeout(timer);
      const address = untried.shift();
      if (!address) return;
      const socket = dial(address);
      trying.add(socket);
      timer = setTimeout(tryNext, HEAD_START_MS);
      socket.once("connect", () => {
        trying.delete(socket);
        stop();
        resolve(socket);
      });
      socket.once("error", (error) => {
        if (!trying.delete(socket)) return;
        if (trying.size + untried.length === 0) fail(error);
        else tryNext();
      });
    };
    signal.addEventListener("abort", giveUp);
    tryNext();
  });
}

function alternating(addresses: string[]): string[] {
  const isPreferred = (address: string) => isIP(address) === isIP(addresses[0] ?? "");
  const preferred = addresses.filter(isPreferred);
  const others = addresses.filter((address) => !isPreferred(address));
  return Array.from({ length: ADDRESSES_PER_FAMILY }, (_, rank) => [preferred[rank] ?? [], others[rank] ?? []]).flat(2);
}
