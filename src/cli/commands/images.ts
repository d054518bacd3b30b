import { ago, size } from "../../contract/wording.js";
import type { Image } from "../../sdk/index.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { sendingFile } from "../file-transfer.js";
import { installTools } from "../image-tools.js";
import { showing } from "../setting-up.js";

export function imageCommands(context: Context): Subcommand[] {
  const image = new Subcommand("image", {
    summary: "Manage the OCI images that workspaces can be created on",
    examples: ["coppice image pull node:22", "coppice create app --image node:22"],
  });
  for (const command of [pull, importArchive, list, remove, tools]) image.addCommand(command(context));
  return [image];
}

function report({ output }: Context, image: Image): void {
  output.result({ image }, image.name);
  output.note(`${image.digest}, ${size(image.size_bytes)}. Use it: coppice create --image ${image.name}`);
}

function pull(context: Context) {
  return new Subcommand("pull", {
    summary: "Pull an image from a registry",
    details: "It logs in with what `docker login` has kept. Workspaces stay on the image that they were created on.",
    examples: ["coppice image pull node:22", "coppice image pull ghcr.io/team/app:1.4"],
  })
    .argument("<ref>", "the image, as Docker names it")
    .option("--insecure", "accept plain HTTP, or any certificate")
    .action(async (ref: string, { insecure }: { insecure?: boolean }) => {
      report(
        context,
        await showing(context, "Pulling", (task) => context.client.images.pull(ref, { ...task, insecure })),
      );
    });
}

function importArchive(context: Context) {
  return new Subcommand("import", {
    summary: "Store the image in an OCI archive, or in one from `docker save`",
    examples: ["coppice image import app.tar app:1.4", "docker save app:1.4 | coppice image import - app:1.4"],
  })
    .argument("<file>", "the archive, or - for standard input")
    .argument("<name>", "what to call the image")
    .action(async (file: string, name: string) => {
      const image = await showing(context, "Importing", (task) =>
        sendingFile(
          file,
          (bytes) => task.onProgress?.({ message: `Sent ${size(bytes)}` }),
          (chunks) => context.client.images.import(chunks, name, task),
        ),
      );
      report(context, image);
    });
}

function list({ client, output }: Context) {
  return new Subcommand("list", { summary: "List the account's images", examples: ["coppice image list"] }).action(
    async () => {
      const images = await client.images.list();
      const rows = images.map(({ name, digest, size_bytes, user, created_at_ms }) => [
        name,
        digest.slice(0, 19),
        size(size_bytes),
        user,
        ago(created_at_ms),
      ]);
      output.list(
        { images },
        ["NAME", "DIGEST", "SIZE", "USER", "ADDED"],
        rows,
        "No images but host. Pull one: coppice image pull REF",
      );
    },
  );
}

function remove({ client, output }: Context) {
  return new Subcommand("remove", {
    summary: "Remove an image",
    details: "Workspaces and templates that lie on it stay whole, and its room is freed with the last of them.",
    examples: ["coppice image remove node:22"],
  })
    .argument("<name>", "the image")
    .action(async (name: string) => {
      const image = await client.images.remove(name);
      output.result({ image }, `Removed ${image.name}.`);
    });
}

function tools(context: Context) {
  return new Subcommand("install-tools", {
    summary: "Install skopeo and umoci, which the server needs to bring images in",
    details: "Run it on the server's machine. The server needs no restart.",
    examples: ["coppice image install-tools"],
  })
    .option("--yes", "do not ask first")
    .action(async ({ yes = false }: { yes?: boolean }) => {
      await installTools(context, yes);
      context.output.result({ installed: true }, "skopeo and umoci are installed.");
    });
}
