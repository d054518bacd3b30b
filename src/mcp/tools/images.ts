import { z } from "zod";
import { size } from "../../contract/wording.js";
import { clip, fitLines, listBytes } from "../text.js";
import { environment, readOnly, type Tool, tool } from "../tool.js";

function section<Item>(heading: string, items: Item[], describe: (item: Item) => string): string[] {
  const { lines, leftOut } = fitLines(items, describe, listBytes / 2);
  return [
    `${heading}:${items.length ? "" : " none"}`,
    ...lines,
    ...(leftOut.length ? [`and ${leftOut.length} more`] : []),
  ];
}

const listImages = tool({
  name: "list_images",
  title: "List images and templates",
  description:
    "Lists the templates and the OCI images that create_environment can start from at once. It can pull other images too.",
  input: z.strictObject({}),
  annotations: readOnly,
  action: "workspace.list",
  async run(_, { client }) {
    const [templates, images] = await Promise.all([client.templates.list(), client.images.list()]);
    return [
      ...section(
        "Templates",
        templates.filter(({ cache }) => !cache),
        ({ name, image, services, description }) =>
          `${name}: on ${image}${services.length ? `, with the services ${clip(services.join(", "), 200)}` : ""}${description ? `. ${description}` : ""}`,
      ),
      ...section(
        "Images, besides host",
        images,
        ({ name, size_bytes, user }) => `${name}: ${size(size_bytes)}, as ${user}`,
      ),
    ].join("\n");
  },
});

const saveTemplate = tool({
  name: "save_template",
  title: "Save an environment as a template",
  description:
    "Saves an environment's present files, services and network policy under a new name, for create_environment's `template`. " +
    "The template outlives the environment, and has none of its secrets. Only the user can share, replace or remove one.",
  input: z.strictObject({
    environment,
    name: z.string().describe("The template's name."),
    description: z.string().optional().describe("One line on what is prepared in it."),
  }),
  annotations: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: false },
  action: "workspace.create",
  async run({ environment, name, description }, { client }) {
    const template = await client.templates.save(name, environment, { description });
    return `Saved the template ${template.name}. ${environment} is as it was.`;
  },
});

export const imageTools: Tool[] = [listImages, saveTemplate];
