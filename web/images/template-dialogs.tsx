import { useState } from "react";
import type { Template } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { useMay } from "../server/queries.js";
import { hasCode, withRemedy } from "../server/refusal.js";
import { FormDialog } from "../ui/dialog.js";
import { Field, Tick } from "../ui/field.js";
import type { Named } from "../workspaces/changes.js";

const removeIt =
  "Nothing was changed. Remove the value from the workspace and save the template again, or share it anyway.";

/** `tick` offers to share a secret, but only once the server has said that there is one. */
function useForce() {
  const [offered, setOffered] = useState(false);
  return {
    tick: offered && <Tick name="force" label="Share it anyway: every account can then read the secret" />,
    offerIfRefused(error: unknown) {
      if (hasCode(error, "template_holds_secret")) setOffered(true);
      return withRemedy("template_holds_secret", removeIt)(error);
    },
  };
}

export function ShareDialog({ name, onClose }: { name: string; onClose(): void }) {
  const { tick, offerIfRefused } = useForce();
  async function share(_field: unknown, form: FormData) {
    await client.templates.share(name, true, { force: form.has("force") }).catch(offerIfRefused);
    return `Shared ${name}.`;
  }
  return (
    <FormDialog title={`Share ${name}?`} verb="Share" onClose={onClose} onSubmit={share}>
      <p className="muted">
        Every account of this server can then create from it, and so read all its files. It is first searched for the
        values of your secrets.
      </p>
      {tick}
    </FormDialog>
  );
}

export function SaveTemplateDialog({ workspace, onClose }: { workspace: Named; onClose(): void }) {
  const mayManage = useMay("image.manage");
  const { tick, offerIfRefused } = useForce();
  const [taken, setTaken] = useState<Template>();
  // Left alone, it is not sent, and a template that is replaced stays as shared as it was.
  const [shared, setShared] = useState<boolean>();
  async function save(field: (name: string) => string, form: FormData) {
    const [replace, force] = ["replace", "force"].map((name) => form.has(name));
    const [name, description] = [field("name"), field("description") || undefined];
    await client.templates.save(name, workspace.id, { description, shared, replace, force }).catch(async (error) => {
      if (hasCode(error, "template_exists"))
        setTaken((await client.templates.list()).find((one) => one.own && one.name === name));
      return offerIfRefused(error);
    });
    return `Saved the template ${name}. It is under Images.`;
  }
  return (
    <FormDialog title={`Save ${workspace.name} as a template`} verb="Save" onClose={onClose} onSubmit={save}>
      <p className="muted">
        New workspaces can start from its files as they are now, with its services and its network policy. Its secrets
        are not granted to them.
      </p>
      <Field label="Name" name="name" required defaultValue={workspace.name} onChange={() => setTaken(undefined)} />
      <Field label="Description" name="description" placeholder={taken?.description ?? "Optional"} />
      {mayManage && (
        <Tick
          label="Share it with every account of this server"
          checked={shared ?? taken?.shared ?? false}
          onChange={({ target }) => setShared(target.checked)}
        />
      )}
      {mayManage && taken && <Tick name="replace" label={`Replace the template ${taken.name}`} />}
      {tick}
    </FormDialog>
  );
}
