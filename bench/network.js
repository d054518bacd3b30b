import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:https";
import { join } from "node:path";
import { Readable } from "node:stream";
import { promisify } from "node:util";
import { sh, startServer } from "./support/server.js";
import { medians, timed } from "./support/timing.js";

const onHost = async (script, cwd) => (await promisify(execFile)("sh", ["-ec", script], { cwd })).stdout;

/** Prints the median time of a request on one kept-alive connection. */
const requests = (url) => `node -e '
  const agent = new (require("https").Agent)({ keepAlive: true });
  const headers = { authorization: "Bearer " + process.env.TOKEN };
  const get = () => new Promise((done) => require("https").get("${url}", { agent, headers }, (r) => {
    if (r.statusCode !== 200) throw new Error("HTTP " + r.statusCode);
    r.resume().on("end", done);
  }));
  (async () => {
    const times = [];
    for (let i = 0; i < 1000; i++) { const began = performance.now(); await get(); times.push(performance.now() - began) }
    console.log(times.sort((a, b) => a - b)[500]);
  })()'`;

export async function measure({ dir }) {
  const [key, cert] = [join(dir, "key.pem"), join(dir, "cert.pem")];
  const make =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...make.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
  const api = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ headers }, response) =>
    response
      .writeHead(headers.authorization === "Bearer the-real-value" ? 200 : 401, { "content-length": 2 })
      .end("ok"),
  );
  const mib = Buffer.alloc(2 ** 20);
  const files = createHttpServer((_, response) =>
    Readable.from(Array(1024).fill(mib)).pipe(response.setHeader("content-length", 2 ** 30)),
  );
  await Promise.all([api, files].map((site) => once(site.listen(0, "127.0.0.1"), "listening")));
  const [apiHost, filesHost] = [api, files].map((site) => `127.0.0.1:${site.address().port}`);
  const server = await startServer({ COPPICE_EGRESS_ALLOW: `${apiHost},${filesHost}`, SSL_CERT_FILE: cert });
  try {
    await server.client.secrets.add({ name: "TOKEN", value: "the-real-value", hosts: [apiHost] });
    const app = await server.client.create({ secrets: ["TOKEN"] });

    const curl = `curl -sf -o /dev/null -w '%{speed_download}' http://${filesHost}`;
    const download = await medians(5, {
      ours: async () => (await sh(app, `${curl} --noproxy ''`)) / 2 ** 20,
      tunnel: async () => (await sh(app, `${curl} --noproxy '' --proxytunnel`)) / 2 ** 20,
      baseline: async () => (await onHost(`${curl} --noproxy '*'`)) / 2 ** 20,
    });
    const script = requests(`https://${apiHost}`);
    const request = await medians(3, {
      ours: async () => Number(await sh(app, script)),
      direct: async () => Number(await onHost(`TOKEN=the-real-value NODE_EXTRA_CA_CERTS='${cert}' ${script}`)),
    });
    return [
      { work: "A 1 GiB download through the proxy", unit: "MiB/s", against: "direct", atLeast: 0.5, ...download },
      {
        work: "The same in a tunnel, as for https",
        unit: "MiB/s",
        against: "direct",
        atLeast: 0.5,
        ...download,
        ours: download.tunnel,
      },
      {
        work: "What the broker adds to a warm request",
        unit: "ms",
        ours: request.ours - request.direct,
        against: "budget",
        baseline: 2,
        atMost: 1,
      },
      await install(app, dir),
    ];
  } finally {
    await server.close();
    for (const site of [api, files]) site.close();
  }
}

async function install(app, dir) {
  const project = join(dir, "project");
  cpSync("test/fixtures/vite-app", project, { recursive: true });
  for (const name of ["package.json", "package-lock.json"])
    await app.run(["tee", name], { stdin: readFileSync(join(project, name)) });
  const [clear, cold] = ["rm -rf node_modules .cache", "npm ci --cache .cache --no-audit --no-fund"];
  const times = await medians(7, {
    ours: () => sh(app, clear).then(() => timed(() => sh(app, cold))),
    baseline: () => onHost(clear, project).then(() => timed(() => onHost(cold, project))),
  });
  return { work: "A cold `npm ci` of a Vite project", unit: "ms", against: "on the host", atMost: 1.25, ...times };
}
