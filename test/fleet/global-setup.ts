import { ensureTools, startPostgres } from "./services.js";

export default async function setup() {
  ensureTools();
  const postgres = await startPostgres();
  process.env.COPPICE_TEST_POSTGRES = postgres.url;
  return postgres.close;
}
