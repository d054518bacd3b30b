/**
 * Who belongs where, written apart from the product's own rules. Each entry names the lowest rank that gets in:
 * `anyone`, a role of a key, `person` (an account's own credential) or `administrator`.
 * After a `+`: `wide` keeps out keys to some workspaces, `account` keeps out tokens for one workspace, and `theirs` marks
 * an entry that names something of the account's, as each one under a workspace does. `session` asks for a session's token too.
 */
const table = (groups) =>
  new Map(
    Object.entries(groups).flatMap(([rule, names]) => {
      const [least, ...marks] = rule.split("+");
      return names.map((name) => [name, { least, marks }]);
    }),
  );

const under = (prefix, lines) => lines.map((line) => line.replace(" ", ` ${prefix}`).trim());
const ofWorkspace = (...lines) => under("/v1/workspaces/:id", lines);
const v1 = (...lines) => under("/v1", lines);

export const mainRoutes = table({
  anyone: [
    "GET /v1/openapi.json",
    "GET /healthz",
    "GET /readyz",
    // These take a code, a cookie or a form, and no bearer.
    ...["POST /pair", "GET /", "GET /signout", "POST /signout"],
    ...[
      "GET /assets/:file",
      "GET /tree",
      "GET /connect",
      "GET /servers",
      "GET /images",
      "GET /workspaces/*",
      "GET /settings/*",
    ],
    ...under("/signin", ["GET ", "POST ", "POST /token", "POST /pairing-code", "GET /provider", "GET /callback"]),
    ...under("/oauth", ["GET /authorize", "GET /consent/:request", "POST /consent/:request", "GET /jwks"]),
    ...under("/oauth", ["POST /register", "POST /token", "POST /revoke"]),
    ...under("/.well-known", ["GET /oauth-authorization-server", "GET /openid-configuration"]),
    ...under("/.well-known/oauth-protected-resource", ["GET ", "GET /mcp"]),
  ],
  viewer: [
    ...v1("GET /server", "POST /sessions"),
    "ALL /mcp",
    "GET /api/mcp/discovery",
    "GET /api/mcp/health",
    "POST /api/mcp/session",
    "POST /api/mcp/call",
    "ALL /api/mcp/call",
    ...ofWorkspace("GET ", "GET /lineage", "GET /events", "GET /snapshots", "GET /secrets", "GET /ports/:port"),
    ...ofWorkspace("GET /jobs", "GET /jobs/:job", "GET /jobs/:job/log", "GET /jobs/:job/stream"),
    ...ofWorkspace("GET /services", "GET /services/:service", "GET /network", "GET /network/log"),
    ...ofWorkspace("GET /files/stat", "GET /files/list", "GET /files/read", "POST /files/search"),
    ...ofWorkspace("GET /files/content", "GET /files/archive"),
    ...ofWorkspace(
      "GET /code/haves",
      "POST /code/diff",
      "POST /code/patch",
      "GET /code/changes",
      "POST /code/changes",
      "POST /code/commits",
    ),
    ...ofWorkspace("GET /code/summary"),
    ...v1("GET /server/network-ceiling", "GET /server/estop"),
  ],
  "viewer+account": [
    ...v1("POST /identity/session", "POST /operator/session", "POST /credits/balance"),
    ...v1("GET /workspaces", "GET /overview", "GET /disk-usage", "GET /plan", "GET /credits/usage"),
    ...v1("GET /images", "GET /templates"),
    ...ofWorkspace("POST /token"),
  ],
  "viewer+account+theirs": v1("GET /batches/:batch"),
  "viewer+wide+theirs": ["GET /api/mcp/session/:id/events"],
  collaborator: [
    ...ofWorkspace("POST /exec", "POST /jobs/:job/stdin", "POST /jobs/:job/cancel"),
    ...ofWorkspace("POST /terminals", "GET /terminals", "POST /terminals/:job/end"),
    ...ofWorkspace("POST /fork", "GET /export", "POST /release", "POST /archive", "POST /unarchive"),
    ...ofWorkspace("POST /snapshots", "POST /rewind", "POST /code/push", "POST /code/merge", "POST /code/pulled"),
    ...ofWorkspace("POST /services", "POST /services/:service/restart", "POST /services/:service/remove"),
    ...ofWorkspace("POST /files/edit", "POST /files/content", "POST /files/archive"),
  ],
  "collaborator+account+theirs": v1("POST /batches"),
  "collaborator+wide": [
    ...v1("POST /workspaces", "POST /imports", "GET /secrets", "GET /external-tools", "POST /external-tools/call"),
    ...v1("POST /images/pull", "POST /images/import"),
    ...ofWorkspace("POST /setup", "POST /templates"),
  ],
  owner: ofWorkspace("POST /port-shares", "GET /port-shares", "POST /port-shares/revoke", "POST /port-shares/entry"),
  "owner+account": ofWorkspace("POST /delete", "POST /prune"),
  "owner+wide": [
    ...v1("POST /secrets", "GET /sessions", "POST /images/remove", "POST /templates/share", "POST /templates/remove"),
    ...ofWorkspace("POST /secrets/:secret/grant", "POST /secrets/:secret/revoke"),
    ...ofWorkspace("POST /network", "POST /network/allow"),
  ],
  "owner+wide+theirs": v1(
    "POST /secrets/:secret/rotate",
    "POST /secrets/:secret/remove",
    "POST /sessions/:session/end",
  ),
  person: [
    ...v1("POST /browser-sessions", "POST /keys", "GET /keys", "GET /audit"),
    ...v1("POST /pairing-codes", "GET /devices", "GET /connectors"),
  ],
  "person+theirs": v1("POST /keys/:key/revoke", "POST /devices/:device/revoke", "POST /connectors/:connector/revoke"),
  administrator: [
    ...v1("POST /server/stop", "POST /server/rotate-secrets-key", "POST /server/network-ceiling"),
    ...v1("POST /users", "GET /users", "POST /users/:user/change", "POST /users/:user/rotate"),
    ...under("/v1/users/:user", ["GET /plan", "POST /plan", "POST /credits/grant", "GET /credits/usage"]),
    ...v1(
      "POST /server/estop",
      "POST /server/estop/lift",
      "POST /server/fsck",
      "POST /server/backups",
      "GET /server/backups",
      "GET /nodes",
    ),
    ...v1("GET /external-servers", "POST /external-servers", "POST /external-servers/test"),
    ...under("/v1/external-servers/:server", ["POST /edit", "POST /test", "POST /remove"]),
    "POST /api/mcp/servers/test",
    "GET /metrics",
  ],
});

export const listenerRoutes = table({
  anyone: ["GET /health"],
  viewer: ["POST /session", "ALL /mcp"],
  // Only the session's own token opens these.
  session: ["DELETE /session/:id", "GET /session/:id/events"],
});

export const sockets = table({
  "viewer+session": ["/ws/mcp/events"],
  "collaborator+theirs": ["/ws/terminal", "/ws/forward"],
});

export const tools = table({
  "viewer+account": ["list_environments", "list_images", "get_credit_balance"],
  "viewer+theirs": ["get_environment", "read_file", "search_files", "diff_environment", "get_job", "pull_code"],
  "collaborator+theirs": [
    ...["run_command", "kill_job", "write_file", "edit_file", "push_code", "set_service", "remove_service"],
    ...["checkpoint_environment", "snapshot_environment", "rewind_environment", "merge_environment"],
    ...["pause_environment", "delete_environment"],
  ],
  "collaborator+account+theirs": ["run_many"],
  "collaborator+wide": ["create_environment"],
  "collaborator+wide+theirs": ["save_template"],
  "owner+theirs": ["expose_port", "list_ports", "revoke_port"],
});
