/** What each folder of src/ may import, besides itself. docs/architecture.md gives the reasons. */
const layers = {
  loader: [],
  contract: [],
  sync: ["contract"],
  sdk: ["sync", "contract"],
  mcp: ["sdk", "contract"],
  cli: ["sdk", "contract"],
  sandbox: ["sync", "contract"],
  core: ["sandbox", "sync", "contract"],
  fleet: ["core", "sandbox", "sync", "contract"],
  server: ["fleet", "core", "sandbox", "mcp", "sdk", "contract"],
};

/** What the CLI loads for `serve`, `doctor` and `mcp`, and for no other command. */
const lazyEntries = "^src/(server/launch|server/doctor|mcp/main)\\.ts$";

const ofFleet = "^src/(core/|server/)?fleet/";

const folders = (names) => `^src/(${names.join("|")})/`;

const rules = [
  ...Object.entries(layers).map(([layer, below]) => ({
    name: `${layer}-imports-one-way`,
    comment: `src/${layer} may import: ${below.join(", ") || "no other folder"}.`,
    from: { path: folders([layer]) },
    to: { path: "^src/", pathNot: [folders([layer, ...below]), ...(layer === "cli" ? [lazyEntries] : [])] },
  })),
  {
    name: "folder-has-a-layer",
    comment: "Add the new folder to the table in .dependency-cruiser.cjs.",
    from: { path: "^src/", pathNot: folders(Object.keys(layers)) },
    to: {},
  },
  {
    name: "cli-loads-entries-lazily",
    comment: "Use import(): every command would pay for loading this, and on macOS or Windows fail.",
    from: { path: folders(["cli"]) },
    to: { path: lazyEntries, dynamic: false },
  },
  {
    name: "one-machine-loads-no-fleet",
    comment: "Use import(), once the settings have named a fleet.",
    from: { path: "^src/", pathNot: ofFleet },
    to: { path: ofFleet, dynamic: false, dependencyTypesNot: ["type-only"] },
  },
  {
    name: "clients-load-no-native-module",
    comment: "The CLI, the SDK and the MCP adapter run wherever Node does.",
    from: { path: folders(["cli", "mcp", "sdk", "sync", "contract"]) },
    to: { path: ["(^|/)node_modules/(koffi|@koromix|libsql|@libsql)/", "\\.node$"] },
  },
  {
    name: "web-is-a-client",
    comment: "The dashboard may import: sdk, contract.",
    from: { path: "^web/" },
    to: { path: "^src/", pathNot: folders(["sdk", "contract"]) },
  },
  { name: "nothing-imports-web", from: { path: "^src/" }, to: { path: "^web/" } },
  { name: "no-cycles", from: {}, to: { circular: true } },
  {
    name: "imports-resolve",
    comment: "The other rules cannot judge an import that leads nowhere.",
    from: {},
    to: { couldNotResolve: true },
  },
];

module.exports = {
  forbidden: rules.map((rule) => ({ ...rule, severity: "error" })),
  options: {
    exclude: { path: "^(src|web)/.*\\.test\\.ts$" },
    doNotFollow: { path: "node_modules" },
    // Imports of types count too.
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ["exports"], conditionNames: ["import", "require", "node", "default"] },
  },
};
