import "./images.css";
import { size } from "../../src/contract/wording.js";
import { client, importImage } from "../server/client.js";
import { withRemedy } from "../server/refusal.js";
import { FormDialog } from "../ui/dialog.js";
import { Field, Tick } from "../ui/field.js";
import { useTask } from "./use-task.js";

const checkLogin = "Check the name and the tag. A private image needs a user name, and a password or token.";

export function PullDialog({ onClose }: { onClose(): void }) {
  const { run, progress } = useTask();
  async function pull(field: (name: string) => string, form: FormData) {
    const [username, password] = [field("username"), String(form.get("password"))];
    if (!username !== !password) throw new Error("Give both a user name and a password, or neither.");
    const credentials = username ? { username, password } : undefined;
    const insecure = form.has("insecure");
    const { name } = await run("Starting", (task) =>
      client.images.pull(field("image"), { ...task, credentials, insecure }),
    ).catch(withRemedy("registry_refused", checkLogin));
    return `Pulled ${name}.`;
  }
  return (
    <FormDialog title="Pull an image" verb="Pull" onClose={onClose} onSubmit={pull}>
      <Field
        label="Reference"
        name="image"
        className="mono"
        required
        placeholder="node:22"
        hint="As Docker takes it. Pulling a name again moves it, and workspaces stay on the image that they have."
      />
      <div className="field-pair">
        <Field label="User name" name="username" placeholder="Optional" />
        <Field label="Password or token" name="password" type="password" autoComplete="new-password" />
      </div>
      <p className="muted">A login is used for this pull alone, and is not stored.</p>
      <Tick name="insecure" label="Insecure: accept plain HTTP, or any certificate" />
      {progress}
    </FormDialog>
  );
}

export function ImportDialog({ onClose }: { onClose(): void }) {
  const { run, progress } = useTask();
  async function send(field: (name: string) => string, form: FormData) {
    const file = form.get("archive") as File;
    const { name } = await run(`Uploading ${size(file.size)}`, (task) => importImage(file, field("name"), task));
    return `Imported ${name}.`;
  }
  return (
    <FormDialog title="Import an image" verb="Import" onClose={onClose} onSubmit={send}>
      <Field
        label="Archive"
        name="archive"
        type="file"
        required
        hint={
          <>
            An OCI archive, or one from <code>docker save</code>. It may be compressed.
          </>
        }
      />
      <Field
        label="Name"
        name="name"
        className="mono"
        required
        placeholder="app:1.4"
        hint="An image of yours that has this name is replaced. Workspaces stay on the image that they have."
      />
      {progress}
    </FormDialog>
  );
}
