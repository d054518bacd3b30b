import { Download, Plus, Trash2, Upload } from "lucide-react";
import { size } from "../../src/contract/wording.js";
import type { Image } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { useImages, useMay } from "../server/queries.js";
import { Named, Roster, RowButton, timeColumn } from "../settings/roster.js";
import { Badge } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { FormDialog } from "../ui/dialog.js";
import { Empty } from "../ui/states.js";
import { useDialog } from "../ui/use-dialog.js";
import { visible } from "../ui/visible.js";
import { CreateDialog } from "../workspaces/create-dialog.js";
import { ImportDialog, PullDialog } from "./image-dialogs.js";

const shortDigest = "sha256:".length + 12;

export function ImageList() {
  const [mayCreate, mayManage] = [useMay("workspace.create"), useMay("image.manage")];
  const { dialog, open, close } = useDialog();
  const create = (image: string) => open(<CreateDialog from={{ image }} onClose={close} />);
  const remove = (name: string) =>
    open(
      <FormDialog
        title={`Remove ${name}?`}
        verb="Remove"
        danger
        onClose={close}
        onSubmit={() => client.images.remove(name)}
      >
        <p className="muted">
          Workspaces and templates that lie on it stay whole. Its room is freed with the last of them.
        </p>
      </FormDialog>,
    );
  return (
    <>
      <Roster<Image>
        title="Your images"
        about="A workspace stays on the image that it was made on."
        action={
          mayCreate && (
            <>
              <Button icon={Upload} onClick={() => open(<ImportDialog onClose={close} />)}>
                Import
              </Button>
              <Button look="primary" icon={Download} onClick={() => open(<PullDialog onClose={close} />)}>
                Pull an image
              </Button>
            </>
          )
        }
        query={useImages()}
        empty={
          <Empty title="No images yet">
            Without one, a workspace has the programs of the server's own machine.
            {mayCreate && (
              <>
                {" "}
                Pull one, such as <code>node:22</code>, to pin a toolchain.
              </>
            )}
          </Empty>
        }
        keyOf={({ name }) => name}
        textOf={({ digest, user }) => `${digest} ${user}`}
        columns={[
          {
            title: "Image",
            cell: ({ name, digest, source }) => (
              <Named
                name={
                  <>
                    {visible(name)}
                    {source === "archive" && <Badge>Imported</Badge>}
                  </>
                }
              >
                <span className="mono" title={digest}>
                  {digest.slice(0, shortDigest)}
                </span>
              </Named>
            ),
          },
          { title: "Size", cell: ({ size_bytes }) => <span className="clip">{size(size_bytes)}</span> },
          {
            title: "User",
            className: "not-on-phone",
            cell: ({ user }) => (
              <span className="clip images-user" title={visible(user)}>
                {visible(user)}
              </span>
            ),
          },
          timeColumn("Added", ({ created_at_ms }) => created_at_ms),
        ]}
        buttons={({ name }) => (
          <>
            {mayCreate && <RowButton verb="Create workspace" of={name} icon={Plus} onClick={() => create(name)} />}
            {mayManage && <RowButton verb="Remove" of={name} icon={Trash2} onClick={() => remove(name)} />}
          </>
        )}
      />
      {dialog}
    </>
  );
}
