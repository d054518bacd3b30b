import { useState } from "react";
import { useLocation } from "wouter";
import { hostImage, parseReference } from "../../src/contract/image-terms.js";
import { CloneFailed } from "../../src/sdk/clone-failed.js";
import type { CreateOptions, TaskOptions } from "../../src/sdk/index.js";
import { SetupFailed } from "../../src/sdk/setup.js";
import { useTask } from "../images/use-task.js";
import { client } from "../server/client.js";
import { withRemedy } from "../server/refusal.js";
import { FormDialog } from "../ui/dialog.js";
import { Field, Tick } from "../ui/field.js";
import { toast } from "../ui/toasts.js";
import type { Named } from "./changes.js";
import { type SetupReport, setReport } from "./setup-reports.js";
import { ImageField, type Start, StartChoice, TemplateField } from "./start-fields.js";

const pullWithLogin = "Check the name and the tag. Pull a private image under Images, which takes a login.";

/** Apart from the create, since only this much can be given up with nothing left behind. */
async function pullIfMissing(image: string, task: TaskOptions) {
  const { name, digest } = parseReference(image);
  if ((await client.images.list()).some((each) => each.name === name || each.digest === digest)) return;
  await client.images.pull(image, task).catch(withRemedy("registry_refused", pullWithLogin));
}

/** Rejects only if no workspace is known to have been made. */
async function createAndReport(options: CreateOptions): Promise<[Named, SetupReport]> {
  try {
    const workspace = await client.create(options);
    return [workspace, { setup: workspace.lastSetup }];
  } catch (failure) {
    if (failure instanceof CloneFailed || failure instanceof SetupFailed) return [failure.workspace, { failure }];
    throw failure;
  }
}

export function CreateDialog({
  from = {},
  onClose,
}: {
  from?: { image?: string; template?: string };
  onClose(): void;
}) {
  const [, navigate] = useLocation();
  const [start, setStart] = useState<Start>(from.template ? "template" : from.image ? "image" : "host");
  const [repo, setRepo] = useState("");
  const [goesOn, setGoesOn] = useState(false);
  const { run, progress } = useTask();

  const create = (field: (name: string) => string, form: FormData) =>
    run("Starting", async ({ signal, ...task }) => {
      const [name, repo, ref, image, template] = ["name", "repo", "ref", "image", "template"].map(
        (name) => field(name) || undefined,
      );
      if (image && image !== hostImage) await pullIfMissing(image, { ...task, signal });
      signal.throwIfAborted();
      task.onProgress?.({ message: repo ? "Cloning and setting up" : "Creating" });
      setGoesOn(true);
      const devcontainer = form.has("aside") ? false : undefined;
      const [workspace, report] = await createAndReport({ name, repo, ref, image, template, devcontainer, ...task })
        .catch((error) => {
          if (signal.aborted) toast(error);
          throw error;
        })
        .finally(() => setGoesOn(false));
      setReport(workspace.id, report);
      if (!signal.aborted) navigate(`/workspaces/${workspace.id}`);
      else toast("failure" in report ? report.failure : `Created ${workspace.name}. Its page says how it was set up.`);
    });

  return (
    <FormDialog title="New workspace" verb="Create" goesOn={goesOn} onClose={onClose} onSubmit={create}>
      <Field label="Name" name="name" placeholder="Made up, if left empty" />
      <StartChoice value={start} onChange={setStart} />
      {start === "image" && <ImageField chosen={from.image} />}
      {start === "template" ? (
        <TemplateField chosen={from.template} />
      ) : (
        <>
          <Field
            label="Repository"
            name="repo"
            value={repo}
            onChange={({ target }) => setRepo(target.value)}
            placeholder="https://github.com/owner/project"
            hint={
              <>
                Optional. To start from a folder on your computer, run <code>coppice create NAME --from .</code>
              </>
            }
          />
          <Field label="Branch, tag or commit" name="ref" placeholder="The repository's default" />
          {repo.trim() && <Tick name="aside" label="Leave its dev container aside" />}
        </>
      )}
      {progress}
    </FormDialog>
  );
}
