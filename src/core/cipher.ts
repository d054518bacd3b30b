import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";

const [algorithm, nonceBytes, tagBytes] = ["aes-256-gcm", 12, 16] as const;

/** The nonce, the tag and the ciphertext, in base64. It decrypts only with the same `boundTo`, which is not in it. */
export function encrypt(key: Buffer, boundTo: string, text: string): string {
  const nonce = randomBytes(nonceBytes);
  const cipher = createCipheriv(algorithm, key, nonce).setAAD(Buffer.from(boundTo));
  const body = Buffer.concat([cipher.update(text), cipher.final()]);
  return Buffer.concat([nonce, cipher.getAuthTag(), body]).toString("base64");
}

/** Undefined under another key, or once any of it was changed. */
export function decrypt(key: Buffer, boundTo: string, sealed: string): string | undefined {
  const data = Buffer.from(sealed, "base64");
  try {
    const decipher = createDecipheriv(algorithm, key, data.subarray(0, nonceBytes), { authTagLength: tagBytes });
    decipher.setAAD(Buffer.from(boundTo)).setAuthTag(data.subarray(nonceBytes, nonceBytes + tagBytes));
    return Buffer.concat([decipher.update(data.subarray(nonceBytes + tagBytes)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}
