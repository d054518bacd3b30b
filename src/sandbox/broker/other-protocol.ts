import { Transform } from "node:stream";
import { isTlsHandshake } from "../egress/first-words.js";

/**
 * For a server's bytes in a protocol that the broker does not know. Each piece is scrubbed alone, since holding one back
 * could stall both sides. It fails if the first shows that the guest has disguised HTTP or TLS to get round the broker.
 */
export function scrubbedPieces(scrub: (piece: Buffer) => Buffer): Transform {
  let isFirst = true;
  return new Transform({
    transform(piece: Buffer, _encoding, done) {
      const isDisguised = isFirst && (isTlsHandshake(piece) || piece.toString("latin1", 0, 5) === "HTTP/");
      isFirst = false;
      if (isDisguised) done(new Error("a disguised protocol"));
      else done(null, scrub(piece));
    },
  });
}
