import type { Mode } from "../layout.js";

export const guestHome = "/root";
export const guestHostname = "workspace";
export const caBundle = "/etc/ssl/certs/ca-certificates.crt";
/** Only those that Node does not bring itself, since it parses the file at each start. */
export const nodeCaBundle = "/etc/ssl/coppice-node.crt";

/** Where each guest finds its proxy. Links dial only 127.0.0.1 and ::1, and the port is above the ephemeral ones. */
export const proxyAddress = { host: "127.0.0.77", port: 61_128 };
export const nameServer = { host: proxyAddress.host, port: 53 };
export const proxyUrl = `http://${proxyAddress.host}:${proxyAddress.port}`;

/** The variables that every command starts with. None comes from the server's own. */
export function guestEnvironment(path: string[], mode: Mode): Record<string, string> {
  const direct = "localhost,127.0.0.1,::1,0.0.0.0,.localhost,workspace";
  return {
    PATH: path.join(":"),
    HOME: guestHome,
    USER: "root",
    LOGNAME: "root",
    LANG: "C.UTF-8",
    DEBIAN_FRONTEND: "noninteractive",
    http_proxy: proxyUrl,
    https_proxy: proxyUrl,
    no_proxy: direct,
    HTTP_PROXY: proxyUrl,
    HTTPS_PROXY: proxyUrl,
    NO_PROXY: direct,
    NODE_EXTRA_CA_CERTS: nodeCaBundle,
    SSL_CERT_FILE: caBundle,
    REQUESTS_CA_BUNDLE: caBundle,
    CURL_CA_BUNDLE: caBundle,
    GIT_SSL_CAINFO: caBundle,
    // tar, as root, restores owners, and here there is no other owner to give a file to.
    ...(mode === "user" && { TAR_OPTIONS: "--no-same-owner" }),
  };
}
