export const guestHome = "/root";
export const guestHostname = "workspace";
export const caBundle = "/etc/ssl/certs/ca-certificates.crt";
export const fedoraCaBundle = "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem";
/** Only those that Node does not bring itself, since it parses the file at each start. */
export const nodeCaBundle = "/etc/ssl/coppice-node.crt";
const hostTrust = { all: caBundle, node: nodeCaBundle };
/** In a directory that no image has, since the usual ones differ, and are often symlinks. */
export const ociTrust = { all: "/etc/coppice/ca-bundle.crt", node: "/etc/coppice/node.crt" };

/** Where each guest finds its proxy. Links dial only 127.0.0.1 and ::1, and the port is above the ephemeral ones. */
export const proxyAddress = { host: "127.0.0.77", port: 61_128 };
export const nameServer = { host: proxyAddress.host, port: 53 };
export const proxyUrl = `http://${proxyAddress.host}:${proxyAddress.port}`;

const direct = "localhost,127.0.0.1,::1,0.0.0.0,.localhost,workspace";

/** No image's or dev container's own proxy could be reached, so these win over theirs. */
export const proxyVariables = {
  http_proxy: proxyUrl,
  https_proxy: proxyUrl,
  no_proxy: direct,
  HTTP_PROXY: proxyUrl,
  HTTPS_PROXY: proxyUrl,
  NO_PROXY: direct,
};

/** The variables that every command starts with. None comes from the server's own. */
export function guestEnvironment(path: string[], hasOneOwner: boolean, trust = hostTrust): Record<string, string> {
  return {
    PATH: path.join(":"),
    HOME: guestHome,
    USER: "root",
    LOGNAME: "root",
    LANG: "C.UTF-8",
    DEBIAN_FRONTEND: "noninteractive",
    ...proxyVariables,
    NODE_EXTRA_CA_CERTS: trust.node,
    SSL_CERT_FILE: trust.all,
    REQUESTS_CA_BUNDLE: trust.all,
    CURL_CA_BUNDLE: trust.all,
    GIT_SSL_CAINFO: trust.all,
    // tar, as root, restores owners, and here there is no other owner to give a file to.
    ...(hasOneOwner && { TAR_OPTIONS: "--no-same-owner" }),
  };
}
