import { Lock, Plus, Trash2, Users } from "lucide-react";
import { someOf } from "../../src/contract/wording.js";
import type { Template } from "../../src/sdk/index.js";
import { useAction } from "../server/action.js";
import { client } from "../server/client.js";
import { useMay, useTemplates } from "../server/queries.js";
import { Named, Roster, RowButton, timeColumn } from "../settings/roster.js";
import { Badge } from "../ui/badges.js";
import { FormDialog } from "../ui/dialog.js";
import { Empty } from "../ui/states.js";
import type { Column } from "../ui/table.js";
import { useDialog } from "../ui/use-dialog.js";
import { visible } from "../ui/visible.js";
import { CreateDialog } from "../workspaces/create-dialog.js";
import { ShareDialog } from "./template-dialogs.js";
import { templateKinds } from "./template-kinds.js";

const abouts = {
  own: "Prepared workspaces, with their files and services.",
  others: "Their services run in your workspace, under their network policy. Use those of people whom you trust.",
  cached: "Kept so that the next create from the same code runs no command.",
};

const columns: Column<Template>[] = [
  {
    title: "Template",
    cell: ({ name, own, shared, description }) => (
      <Named
        name={
          <>
            {visible(name)}
            {own && shared && <Badge tone="info">Shared</Badge>}
          </>
        }
      >
        {description && visible(description)}
      </Named>
    ),
  },
  {
    title: "Image",
    className: "not-on-phone",
    cell: ({ image, services, secrets }) => (
      <Named name={<code>{visible(image)}</code>}>
        {[
          services.length > 0 && `Runs ${visible(someOf(services, 4))}.`,
          secrets.length > 0 && `Comes without ${visible(someOf(secrets, 4))}.`,
        ]
          .filter(Boolean)
          .join(" ")}
      </Named>
    ),
  },
  timeColumn("Saved", ({ created_at_ms }) => created_at_ms),
];

export function TemplateLists() {
  const query = useTemplates();
  const [mayCreate, mayManage] = [useMay("workspace.create"), useMay("image.manage")];
  const { dialog, open, close } = useDialog();
  const unshare = useAction(async (name: string) => {
    await client.templates.share(name, false);
    return `${name} is no longer shared. Workspaces that others made from it stay theirs.`;
  });
  const create = (template: string) => open(<CreateDialog from={{ template }} onClose={close} />);
  const share = (name: string) => open(<ShareDialog name={name} onClose={close} />);
  const remove = (name: string) =>
    open(
      <FormDialog
        title={`Remove ${name}?`}
        verb="Remove"
        danger
        onClose={close}
        onSubmit={() => client.templates.remove(name)}
      >
        <p className="muted">Workspaces that were made from it stay whole.</p>
      </FormDialog>,
    );
  const buttons = ({ name, own, shared, cache }: Template) => (
    <>
      {mayCreate && <RowButton verb="Create workspace" of={name} icon={Plus} onClick={() => create(name)} />}
      {mayManage && own && !cache && (
        <RowButton
          verb={shared ? "Unshare" : "Share"}
          of={name}
          icon={shared ? Lock : Users}
          onClick={() => (shared ? unshare.mutate(name) : share(name))}
        />
      )}
      {mayManage && own && <RowButton verb="Remove" of={name} icon={Trash2} onClick={() => remove(name)} />}
    </>
  );
  const empty = (
    <Empty title="No templates yet">
      Prepare a workspace, and choose Save as template on its page. New ones then start where it stood.
    </Empty>
  );
  return (
    <>
      {templateKinds.map(({ kind, title, has }) => {
        const data = query.data?.filter(has);
        if (kind !== "own" && !data?.length) return null;
        return (
          <Roster<Template>
            key={kind}
            {...{ title, empty, columns, buttons }}
            about={abouts[kind]}
            query={{ data, error: query.error }}
            keyOf={({ name }) => name}
            textOf={({ description, image }) => `${description ?? ""} ${image}`}
          />
        );
      })}
      {dialog}
    </>
  );
}
