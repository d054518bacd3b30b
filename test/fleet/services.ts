import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../support/certificates.js";

const tools = resolve("node_modules/.cache/fleet-tools");
const tool = (name) => join(tools, "bin", name);

export function ensureTools() {
  if (["postgres", "minio"].map(tool).every(existsSync)) return;
  const source = ["--override-channels", "--channel", "conda-forge", "postgresql", "minio-server"];
  try {
    execFileSync("micromamba", ["create", "--yes", "--quiet", "--prefix", tools, ...source], { stdio: "inherit" });
  } catch (cause) {
    throw new Error("These tests get PostgreSQL and MinIO from conda-forge, with micromamba. Install that.", { cause });
  }
}

/** A server with a directory of its own, which a test can stop and start again. */
async function service(dir, [command, ...args], { env = {}, signal, isReady }) {
  let child;
  const self = {
    async start() {
      if (child?.exitCode === null && child.signalCode === null) return;
      let said = "";
      child = spawn(command, args, {
        env: { PATH: process.env.PATH, HOME: dir, ...env },
        stdio: ["ignore", "ignore", "pipe"],
      });
      child.stderr.on("data", (data) => {
        said = (said + data).slice(-10_000);
      });
      while (!(await isReady(said))) {
        if (child.exitCode !== null) throw new Error(`${args} ended: ${said}`);
        await sleep(50);
      }
    },
    async stop() {
      if (child.exitCode === null && child.signalCode === null && child.kill(signal)) await once(child, "exit");
    },
    close: () => self.stop().then(() => rmSync(dir, { recursive: true })),
  };
  await self.start();
  return self;
}

export async function startPostgres({ host = "127.0.0.1", port = 0 } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "coppice-postgres-"));
  const password = "database-password";
  port ||= await freePort();
  // It refuses to run as root.
  const asUser = process.getuid() === 0 ? ["unshare", "--map-user=1000", "--map-group=1000"] : [];
  writeFileSync(join(dir, "password"), password);
  // Like most managed databases, it does not sort by bytes unless it is told to.
  const locale = ["--locale=C", "--encoding=UTF8", "--locale-provider=icu", "--icu-locale=en-US"];
  const access = ["--username=coppice", "--auth=scram-sha-256", `--pwfile=${dir}/password`];
  const [command, ...args] = [...asUser, tool("initdb"), "--no-sync", ...locale, ...access, `${dir}/data`];
  execFileSync(command, args);
  appendFileSync(`${dir}/data/pg_hba.conf`, "host all all all scram-sha-256\n");
  const running = await service(
    dir,
    [...asUser, tool("postgres"), "-D", `${dir}/data`, "-F", "-h", host, "-p", `${port}`, "-k", ""],
    {
      // An immediate shutdown, which needs recovery as a crash does.
      signal: "SIGQUIT",
      isReady: (said) => said.includes("ready to accept connections"),
    },
  );
  return { ...running, password, url: `postgres://coppice:${password}@${host}:${port}/postgres` };
}

export async function startMinio({ host = "127.0.0.1", port = 0 } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "coppice-minio-"));
  const address = `${host}:${port || (await freePort())}`;
  const keys = { AWS_ACCESS_KEY_ID: "tester", AWS_SECRET_ACCESS_KEY: "storage-password" };
  mkdirSync(join(dir, "data/bucket"), { recursive: true });
  const running = await service(dir, [tool("minio"), "server", "--address", address, `${dir}/data`], {
    env: {
      MINIO_ROOT_USER: keys.AWS_ACCESS_KEY_ID,
      MINIO_ROOT_PASSWORD: keys.AWS_SECRET_ACCESS_KEY,
      ...{ MINIO_UPDATE: "off", MINIO_BROWSER: "off", MINIO_CALLHOME_ENABLE: "off" },
    },
    signal: "SIGKILL",
    isReady: () =>
      fetch(`http://${address}/minio/health/cluster`).then(
        ({ ok }) => ok,
        () => false,
      ),
  });
  return {
    ...running,
    envFor: (prefix) => ({ ...keys, COPPICE_BLOB_URL: `s3://bucket/${prefix}?endpoint=http://${address}` }),
  };
}
