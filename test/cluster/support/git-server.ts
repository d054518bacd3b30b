// Takes the place of test/support/git-server.ts: a pod's loopback is its own.
import { serveRepo as serveAt } from "../../support/git-server.js";
import { bridge, ports } from "./cluster.js";

export const serveRepo = (files) => serveAt(files, { host: bridge, port: ports.git });
