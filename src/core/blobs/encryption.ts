// A salt, and then pieces under AES-256-GCM. A piece's nonce is its number and whether it is the last, so that none
// can be moved, dropped or added unnoticed.
import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";

const [algorithm, saltBytes, pieceBytes, tagBytes] = ["aes-256-gcm", 32, 128 * 1024, 16] as const;

export class NotAuthentic extends Error {}

/** The salt gives each blob a key of its own, so nonces may start from 0. */
const blobKey = (key: Buffer, salt: Buffer) => Buffer.from(hkdfSync("sha256", key, salt, "coppice blob", 32));

function nonceOf(index: number, isLast: boolean): Buffer {
  const nonce = Buffer.alloc(12);
  nonce.writeUIntBE(index, 5, 6);
  nonce[11] = Number(isLast);
  return nonce;
}

/** Cuts bytes into pieces of `size`, after a first one of `firstSize`. The last may be shorter. */
async function* piecesOf(chunks: AsyncIterable<Buffer>, size: number, firstSize = size) {
  let [held, wanted] = [Buffer.alloc(0), firstSize];
  for await (const chunk of chunks) {
    for (held = Buffer.concat([held, chunk]); held.length > wanted; wanted = size) {
      yield { piece: held.subarray(0, wanted), isLast: false };
      held = held.subarray(wanted);
    }
  }
  yield { piece: held, isLast: true };
}

export async function* encrypted(chunks: AsyncIterable<Buffer>, key: Buffer): AsyncGenerator<Buffer> {
  const salt = randomBytes(saltBytes);
  const own = blobKey(key, salt);
  yield salt;
  let index = 0;
  for await (const { piece, isLast } of piecesOf(chunks, pieceBytes)) {
    const cipher = createCipheriv(algorithm, own, nonceOf(index++, isLast));
    yield Buffer.concat([cipher.update(piece), cipher.final(), cipher.getAuthTag()]);
  }
}

/** Gives no byte before it has been checked. @throws `NotAuthentic`. */
export async function* decrypted(chunks: AsyncIterable<Buffer>, key: Buffer): AsyncGenerator<Buffer> {
  let [own, index]: [Buffer | undefined, number] = [undefined, 0];
  for await (const { piece, isLast } of piecesOf(chunks, pieceBytes + tagBytes, saltBytes)) {
    if (own) yield opened(piece, own, nonceOf(index++, isLast));
    else if (isLast) throw new NotAuthentic("it is cut short");
    else own = blobKey(key, piece);
  }
}

function opened(piece: Buffer, key: Buffer, nonce: Buffer): Buffer {
  try {
    const decipher = createDecipheriv(algorithm, key, nonce, { authTagLength: tagBytes });
    decipher.setAuthTag(piece.subarray(-tagBytes));
    return Buffer.concat([decipher.update(piece.subarray(0, -tagBytes)), decipher.final()]);
  } catch {
    throw new NotAuthentic("it was changed, or has another key");
  }
}
