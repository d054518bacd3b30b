import { OctagonX, Play } from "lucide-react";
import { count } from "../../src/contract/wording.js";
import { client } from "../server/client.js";
import { useEstop } from "../server/queries.js";
import { Badge } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { FormDialog } from "../ui/dialog.js";
import { Field } from "../ui/field.js";
import { Card } from "../ui/page.js";
import { Loaded } from "../ui/states.js";
import { Time } from "../ui/time.js";
import { useDialog } from "../ui/use-dialog.js";

export function EmergencyStop() {
  const query = useEstop();
  const { dialog, open, close } = useDialog();
  const engage = () =>
    open(
      <FormDialog
        title="Stop every workspace?"
        verb="Stop everything"
        danger
        onClose={close}
        onSubmit={async (field) =>
          `Paused ${count((await client.plans.engageEstop(field("reason"))).paused, "workspace")}.`
        }
      >
        <p className="muted">Every account's commands, terminals and services end now. Files are kept.</p>
        <Field label="Reason" name="reason" maxLength={200} hint="Optional. Every account sees it." />
      </FormDialog>,
    );
  const lift = () =>
    open(
      <FormDialog
        title="Lift the emergency stop?"
        verb="Lift"
        onClose={close}
        onSubmit={() => client.plans.liftEstop()}
      >
        <p className="muted">Workspaces can start again. Each wakes at its next use.</p>
      </FormDialog>,
    );
  return (
    <>
      <Card title="Emergency stop" about="For a leaked key, or an agent that runs away.">
        <Loaded query={query}>
          {({ engaged, since_ms, reason }) => (
            <div className="stack padded">
              <div className="row wrap">
                <Badge tone={engaged ? "bad" : "good"}>{engaged ? "Engaged" : "Not engaged"}</Badge>
                {since_ms !== null && <Time at={since_ms} />}
                {reason && <bdi className="muted settings-named">{reason}</bdi>}
              </div>
              <p className="muted settings-prose">
                It pauses every account's workspaces. Until it is lifted, even across a restart, no command, terminal,
                service or link starts one. Files are kept, and can still be read.
              </p>
              <div>
                <Button
                  look={engaged ? "primary" : "danger"}
                  icon={engaged ? Play : OctagonX}
                  onClick={engaged ? lift : engage}
                >
                  {engaged ? "Lift the stop" : "Stop every workspace"}
                </Button>
              </div>
            </div>
          )}
        </Loaded>
      </Card>
      {dialog}
    </>
  );
}
