import { PlugZap } from "lucide-react";
import { useState } from "react";
import { lostByTransport } from "../../src/sdk/client-configs/lost-values.js";
import type { SavedServer, ServerTest } from "../../src/sdk/index.js";
import { client, gateway } from "../server/client.js";
import { useUsers } from "../server/users.js";
import { Button } from "../ui/button.js";
import { Choice } from "../ui/choice.js";
import { FormDialog } from "../ui/dialog.js";
import { Field, Segments } from "../ui/field.js";
import { Picks } from "../ui/picks.js";
import { Loaded, Notice } from "../ui/states.js";
import { changesOf, configOf, type Draft, draftOf } from "./draft.js";
import { Pairs } from "./pairs.js";
import { TrialResult, useTrial } from "./trial.js";

/** Adds a server, or edits `saved`. */
export function ServerDialog({ saved, onClose }: { saved?: SavedServer; onClose(): void }) {
  const [draft, setDraft] = useState(() => draftOf(saved));
  const trial = useTrial(async () =>
    saved
      ? client.servers.test(saved.name, changesOf(draft, saved))
      : gateway<ServerTest>("/api/mcp/servers/test", configOf(draft)),
  );
  function change(to: Partial<Draft>) {
    setDraft({ ...draft, ...to });
    trial.reset();
  }
  const bound = (field: "name" | "line" | "url" | "seconds") => ({
    value: draft[field],
    required: true,
    onChange: (event: { target: { value: string } }) => change({ [field]: event.target.value }),
  });
  async function save() {
    const { access } = draft;
    const { name, state } = await (saved
      ? client.servers.edit(saved.name, { ...changesOf(draft, saved), ...(access !== saved.access && { access }) })
      : client.servers.add(configOf(draft), { access }));
    return `Saved ${name}. It is ${state}.`;
  }

  const lost = saved ? lostByTransport(saved, draft.transport) : [];
  return (
    <FormDialog
      title={saved ? `Edit ${saved.name}` : "Add a server"}
      verb="Save"
      wide
      onClose={onClose}
      onSubmit={save}
    >
      {!saved && <Field label="Name" placeholder="github" hint="Its tools' names start with it." {...bound("name")} />}
      <div>
        <Segments
          label="Transport"
          options={{ stdio: "Command", http: "HTTP", sse: "Legacy SSE" }}
          value={draft.transport}
          onChange={(transport) => change({ transport })}
        />
      </div>
      {draft.transport === "stdio" ? (
        <>
          <Field
            label="Command line"
            hint="It runs on the server's machine, outside any workspace, and starts in /. Quote as in a shell; nothing is expanded."
          >
            {(attributes) => (
              <textarea
                className="mono"
                placeholder="npx -y @modelcontextprotocol/server-filesystem /srv/docs"
                {...{ rows: 2, spellCheck: false, autoCapitalize: "off", ...attributes, ...bound("line") }}
              />
            )}
          </Field>
          <Pairs key="env" noun="Variable" pairs={draft.env} onChange={(env) => change({ env })} />
        </>
      ) : (
        <>
          <Field
            label="URL"
            className="mono"
            placeholder="https://example.com/mcp"
            hint={saved?.url?.includes("***") && "*** hides what may be a key. It is kept unless you change the URL."}
            {...bound("url")}
          />
          <Pairs key="headers" noun="Header" pairs={draft.headers} onChange={(headers) => change({ headers })} />
        </>
      )}
      {lost.length > 0 && <Notice tone="warn">Saving with this transport forgets the stored {lost.join(", ")}.</Notice>}
      <div className="servers-columns">
        <Choice
          label="Who may use its tools"
          options={[
            ["administrators", "Administrators"],
            ["everyone", "Everyone"],
            ["some", "Chosen accounts"],
          ]}
          value={Array.isArray(draft.access) ? "some" : draft.access}
          onChange={({ target: { value } }) => change({ access: value === "some" ? [] : (value as "everyone") })}
        />
        <Field label="Seconds that a call may take" type="number" min={1} max={604_800} {...bound("seconds")} />
      </div>
      {Array.isArray(draft.access) && <Accounts value={draft.access} onChange={(access) => change({ access })} />}
      <div className="row wrap">
        <Button icon={PlugZap} busy={trial.isPending} onClick={() => trial.mutate()}>
          Test
        </Button>
        <span className="muted">Connects and lists the tools. Nothing is saved.</span>
      </div>
      <TrialResult trial={trial} />
    </FormDialog>
  );
}

function Accounts(props: { value: string[]; onChange(ids: string[]): void }) {
  return (
    <Loaded query={useUsers()}>
      {(users) => (
        <Picks label="Accounts" options={users.map(({ user_id, name }) => ({ id: user_id, name }))} {...props} />
      )}
    </Loaded>
  );
}
