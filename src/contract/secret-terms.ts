// Apart from the schemas, so that the CLI need not load zod.
import { someOf } from "./wording.js";

export const presetNames = ["github", "gitlab", "npm", "anthropic", "openai"] as const;

/** Each service's hosts, and the variables that its tools read. */
export const presets: Record<
  (typeof presetNames)[number],
  { hosts: string[]; variables: string[]; username?: string }
> = {
  github: {
    hosts: ["github.com", "api.github.com", "uploads.github.com", "raw.githubusercontent.com"],
    variables: ["GITHUB_TOKEN", "GH_TOKEN"],
  },
  gitlab: { hosts: ["gitlab.com"], variables: ["GITLAB_TOKEN"], username: "oauth2" },
  npm: { hosts: ["registry.npmjs.org"], variables: ["NPM_TOKEN", "NODE_AUTH_TOKEN"] },
  anthropic: { hosts: ["api.anthropic.com"], variables: ["ANTHROPIC_API_KEY"] },
  openai: { hosts: ["api.openai.com"], variables: ["OPENAI_API_KEY"] },
};

/** The preset that a variable's name stands for, if any. */
export const presetOf = (name: string) => presetNames.find((preset) => presets[preset].variables.includes(name));

interface Reach {
  kind: "brokered" | "written";
  hosts: string[];
  methods: string[];
  paths: string[];
  file: string | null;
}

/** What a workspace has of a secret, in a few words. */
export function describeReach({ kind, hosts, methods, paths, file }: Reach): string {
  if (kind === "written") return `READABLE by the workspace, ${file ? `in ${file}` : "as a variable"}`;
  const narrowed = [...methods, ...paths];
  return `a placeholder, good for ${hosts.join(", ")}${narrowed.length ? ` (only ${narrowed.join(", ")})` : ""}`;
}

/** Why these services need a restart after a change of secrets. */
export function describeStale(stale: { workspace: string; service: string }[]): string {
  const names = someOf(
    stale.map(({ workspace, service }) => `${service} in ${workspace}`),
    10,
  );
  return `A service keeps the variables that it started with, so this change needs a restart of ${names}.`;
}

/** What to say of a service whose secrets have changed under it, if they have. */
export function describeStaleSecrets({ stale_secrets = [] }: { stale_secrets?: string[] }): string | undefined {
  return stale_secrets.length > 0 ? `needs a restart to follow the change of ${someOf(stale_secrets, 3)}` : undefined;
}
