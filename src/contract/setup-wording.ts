import { hostImage } from "./image-terms.js";
import type { TaskProgress } from "./images.js";
import type { Setup } from "./setup.js";
import { size } from "./wording.js";

const barLength = 20;

export function describeProgress({ message, done_bytes = 0, total_bytes }: TaskProgress): string {
  if (!total_bytes) return message;
  const filled = Math.floor((barLength * done_bytes) / total_bytes);
  return `${"█".repeat(filled).padEnd(barLength, "░")} ${size(done_bytes)} of ${size(total_bytes)}  ${message}`;
}

export function describeUnsupported(unsupported: Setup["unsupported"]): string[] {
  const ways = new Map<string, string[]>();
  for (const { key, way_round } of unsupported) ways.set(way_round, [...(ways.get(way_round) ?? []), key]);
  return [...ways].map(([way, keys]) => `Not supported: ${keys.join(", ")}. ${way}`);
}

/** All that a person or a model must hear of a set-up, a line each. None for a plain workspace on the host image. */
export function describeSetup(setup: Setup | undefined): string[] {
  if (!setup) return [];
  const { image, user, template, devcontainer, cached, unsupported, notes, links } = setup;
  const followed =
    devcontainer && (cached ? `Set up as ${devcontainer} says, from the cache.` : `Set up as ${devcontainer} says.`);
  return [
    template ? `From the template ${template}.` : followed,
    image !== hostImage && `It is on the image ${image}, and commands run as ${user}.`,
    ...describeUnsupported(unsupported),
    ...notes,
    ...links.map(({ port, url }) => `Port ${port}: ${url}`),
  ].flatMap((line) => line || []);
}

export const workOf = ({ home = "/root" }: { home?: string } = {}) => `${home.replace(/\/$/, "")}/work`;
