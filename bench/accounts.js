import { startServer } from "./support/server.js";
import { medians, timed } from "./support/timing.js";

/** A server whose one account has this many workspaces, in families of 100, all made with one key. */
async function populate(server, count) {
  const roots = [];
  for (let made = 0; made < count; made += 100) roots.push((await server.client.create()).id);
  const { key } = await server.client.keys.create({ role: "collaborator", workspaces: roots });
  const ask = async (path, body) => {
    const headers = { authorization: `Bearer ${key}` };
    const response = await fetch(`${server.url}/v1${path}`, { headers, ...(body && { method: "POST", body }) });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  };
  let last;
  for (const id of roots) last = await ask(`/workspaces/${id}/fork`, '{"count": 99}');
  const after = (await ask(`/workspaces?limit=${Math.min(1000, count / 2)}`)).next;
  return {
    page: () => timed(() => ask(`/workspaces?limit=100&after=${after}`)),
    status: () => timed(() => ask(`/workspaces/${last.workspace.name}`)),
  };
}

export async function measure(server) {
  const other = await startServer();
  try {
    const [few, many] = [await populate(other, 1000), await populate(server, 10_000)];
    const common = { unit: "ms", against: "among 1,000", atMost: 1.3 };
    return [
      {
        work: "A page of 100 among 10,000 workspaces",
        ...common,
        ...(await medians(500, { ours: many.page, baseline: few.page })),
      },
      {
        work: "A scoped key's request among 10,000 workspaces",
        ...common,
        ...(await medians(2000, { ours: many.status, baseline: few.status })),
      },
    ];
  } finally {
    await other.close();
  }
}
