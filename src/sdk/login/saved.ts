import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { localHome } from "../../contract/local-home.js";
import type { Environment } from "../../contract/settings.js";
import { ConnectionError } from "../errors.js";

/** All that it takes to open a login's tunnel, and to recognise it. */
export interface TunnelPlan {
  /** The local port to prefer. */
  port: number;
  /** Known only to the tunnel and its clients. */
  secret: string;
  /** The CLI that logged in, for an SDK that has none beside it. */
  program: string;
  /** The ssh agent at the time. MCP clients keep `SSH_AUTH_SOCK` from the servers that they start. */
  agent?: string | undefined;
  /** The server's `host:port` on the box, as last seen. */
  address: string;
  /** The server is somebody else's, so nothing is run on the box. */
  shared: boolean;
  remoteCommand?: string | undefined;
  remoteHome?: string | undefined;
  /** Node and Coppice on the box, as last seen. */
  remoteProgram?: string[] | undefined;
}

export interface Login {
  /** An http(s) endpoint, or with `tunnel` an `ssh://` URL. */
  url: string;
  token: string;
  /** Set when the token was made for this login, which may therefore revoke it. */
  device?: string | undefined;
  tunnel?: TunnelPlan | undefined;
}

export function savedLogin(env: Environment): Login | undefined {
  const file = localHome(env).login;
  const unusable = (why: string) =>
    new ConnectionError(
      `The saved login ${file} ${why}. Replace it with \`coppice login URL\`, or remove it with \`coppice logout\`.`,
    );
  let login: unknown;
  try {
    login = JSON.parse(new TextDecoder().decode(readFileSync(file)));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    // The parser's own message would quote the token.
    throw unusable(code ? `cannot be read (${code})` : "is damaged: it is not JSON in UTF-8");
  }
  const field = faultyField(Object(login));
  if (field) throw unusable(`is damaged: "${field}" is missing or malformed`);
  return login as Login;
}

function faultyField({ url, token, tunnel }: Partial<Login>): string | undefined {
  const isText = (value: unknown) => typeof value === "string" && value !== "";
  if (!isText(url)) return "url";
  if (!isText(token)) return "token";
  if (!url?.startsWith("ssh://")) return tunnel ? "url" : undefined;
  if (!tunnel) return "tunnel";
  if (!Number.isInteger(tunnel.port) || tunnel.port < 1 || tunnel.port > 65_535) return "port";
  return (["secret", "program", "address"] as const).find((name) => !isText(tunnel[name]));
}

/** A reader sees the old login or the new one, after a power cut too. */
export function saveLogin(env: Environment, login: Login): void {
  const { dir, login: file } = localHome(env);
  const draft = `${file}.${crypto.randomUUID()}.tmp`;
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  try {
    writeFileSync(draft, `${JSON.stringify(login, null, 2)}\n`, { mode: 0o600, flag: "wx", flush: true });
    renameSync(draft, file);
  } finally {
    rmSync(draft, { force: true });
  }
}
