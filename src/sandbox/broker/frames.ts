import { Transform } from "node:stream";
import { bytesStart } from "../../contract/cut.js";
import type { Echoes } from "./echoes.js";

const FINAL = 0x80;
const CONTROL = 0x08;
const MAX_SHORT = 125;

function frame(first: number, payload: Buffer): Buffer {
  const { length } = payload;
  if (length <= MAX_SHORT) return Buffer.concat([Buffer.of(first, length), payload]);
  if (length < 65_536) return Buffer.concat([Buffer.of(first, 126, length >> 8, length & 255), payload]);
  const head = Buffer.of(first, 127, 0, 0, 0, 0, 0, 0, 0, 0);
  head.writeUIntBE(length, 4, 6);
  return Buffer.concat([head, payload]);
}

/** The head of a frame (RFC 6455, 5.2), once all of it has come. */
function headOf(data: Buffer) {
  const [first = 0, second = 0] = data;
  if (first & 0x70 || second & 0x80 || (first & CONTROL && second > MAX_SHORT)) {
    throw new Error("a WebSocket frame is compressed, masked or malformed");
  }
  const size = second === 127 ? 10 : second === 126 ? 4 : 2;
  if (data.length < size) return undefined;
  return { first, size, length: size === 10 ? data.readUIntBE(4, 6) : size === 4 ? data.readUInt16BE(2) : second };
}

/** Scrubs each message from a WebSocket server. A long one goes on in fragments as it comes, so none is kept whole. */
export function scrubbedFrames(echoes: Echoes): Transform {
  const scrubber = echoes.fromStream();
  let data = Buffer.alloc(0);
  let current: { isFinal: boolean; left: number } | undefined;
  /** For the next fragment: the message's own at first, and then 0. */
  let opcode = 0;

  function* advance(): Generator<Buffer> {
    for (;;) {
      if (!current) {
        const head = headOf(data);
        if (!head) return;
        if (head.first & CONTROL) {
          const end = head.size + head.length;
          if (data.length < end) return;
          yield frame(head.first, bytesStart(echoes.fromBytes(data.subarray(head.size, end)), MAX_SHORT));
          data = data.subarray(end);
          continue;
        }
        opcode ||= head.first & 0x0f;
        current = { isFinal: head.first >= FINAL, left: head.length };
        data = data.subarray(head.size);
      }
      const piece = data.subarray(0, current.left);
      data = data.subarray(piece.length);
      current.left -= piece.length;
      const ends = current.left === 0 && current.isFinal;
      const payload = Buffer.concat([scrubber.push(piece), ...(ends ? [scrubber.end()] : [])]);
      if (ends || payload.length > 0) {
        yield frame(opcode | (ends ? FINAL : 0), payload);
        opcode = 0;
      }
      if (current.left > 0) return;
      current = undefined;
    }
  }

  return new Transform({
    transform(chunk, _encoding, done) {
      data = Buffer.concat([data, chunk]);
      let frames: Buffer[];
      try {
        frames = [...advance()];
      } catch (error) {
        return done(error as Error);
      }
      done(null, Buffer.concat(frames));
    },
  });
}
