import { once } from "node:events";
import { createServer } from "node:http";
import { parseReference } from "../../src/contract/image-terms.js";

function referenceIn(text) {
  try {
    return parseReference(text);
  } catch {
    return undefined;
  }
}

/** A loopback port that is a registry with no image, and an upstream proxy that passes nothing on. */
export async function startDeadEnd() {
  /** What the server asked of it as a proxy. */
  const dialled = [];
  const listener = createServer(({ url }, response) => {
    if (!url.startsWith("/")) dialled.push(url);
    response.writeHead(url === "/v2/" ? 200 : 404).end();
  }).on("connect", ({ url }, socket) => {
    dialled.push(url);
    socket.destroy();
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const host = `127.0.0.1:${listener.address().port}`;
  return {
    dialled,
    env: { http_proxy: `http://${host}`, https_proxy: `http://${host}`, no_proxy: "127.0.0.1" },
    /** A text that is no reference stays as it is. Any other becomes one on this port. */
    confined(text) {
      const reference = referenceIn(text);
      return reference ? `${host}/${reference.repository.slice(reference.registry.length + 1)}` : text;
    },
    close: () => listener.close().closeAllConnections(),
  };
}
