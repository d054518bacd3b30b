export const native16 = (...values: number[]) => Buffer.from(Uint16Array.from(values).buffer);
export const native32 = (...values: number[]) => Buffer.from(Uint32Array.from(values).buffer);
export const bigEndian16 = (value: number) => Buffer.of(value >> 8, value);
export const addressBytes = (ipv4: string) => Buffer.from(ipv4.split(".").map(Number));

export const [AF_INET, AF_INET6] = [2, 10];

/** A `struct sockaddr_in`. */
export const socketAddress = ({ host, port }: { host: string; port: number }) =>
  Buffer.concat([native16(AF_INET), bigEndian16(port), addressBytes(host)], 16);
