import { useMemo, useState } from "react";
import { count } from "../../src/contract/wording.js";
import { saveServers } from "../../src/sdk/client-configs/save-servers.js";
import type { SavedServer } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { useServerInfo } from "../server/queries.js";
import { Badge } from "../ui/badges.js";
import { FormDialog } from "../ui/dialog.js";
import { Field, Tick } from "../ui/field.js";
import { Notice, Problem } from "../ui/states.js";
import { toast } from "../ui/toasts.js";
import { lineOf } from "./draft.js";
import { type ImportPlan, planImport } from "./import-plan.js";

export function ImportDialog({ saved, onClose }: { saved: SavedServer[]; onClose(): void }) {
  const [text, setText] = useState("");
  const [values, setValues] = useState<Record<string, string>>({});
  const [replace, setReplace] = useState(false);
  const url = useServerInfo().data?.url ?? location.origin;
  const read = useMemo(
    () => (text.trim() ? planImport({ text, values, saved, replace, ownUrls: [url, location.origin] }) : undefined),
    [text, values, saved, replace, url],
  );
  const plan = read instanceof Error ? undefined : read;

  async function save() {
    if (!plan?.servers.length) throw new Error("There is no server to import.");
    const { servers, skipped } = await saveServers({ ...plan, skipped: [] }, client, replace);
    const failures = skipped.map(({ name, detail }) => `${name} was not saved: ${detail}`).join("\n");
    if (!servers.length) throw new Error(failures);
    if (failures) toast(new Error(failures));
    return `Imported ${count(servers.length, "server")}.`;
  }

  const verb = plan?.servers.length ? `Import ${count(plan.servers.length, "server")}` : "Import";
  return (
    <FormDialog title="Import servers" verb={verb} wide onClose={onClose} onSubmit={save}>
      <Field label="A client's config" hint="From Claude, Codex, Cursor, Gemini, OpenCode or VS Code, in JSON or TOML.">
        {(attributes) => (
          <textarea
            className="mono"
            placeholder={'{ "mcpServers": { … } }'}
            {...{ rows: 7, required: true, spellCheck: false, autoCapitalize: "off", ...attributes }}
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        )}
      </Field>
      {read instanceof Error && <Problem error={read} />}
      {!!plan?.wanted.length && (
        <fieldset className="servers-pairs">
          <legend>Variables that it refers to</legend>
          <div className="servers-columns">
            {plan.wanted.map((name) => (
              <Field
                key={name}
                {...{ label: name, type: "password", autoComplete: "new-password" }}
                value={Object.hasOwn(values, name) ? values[name] : ""}
                onChange={(event) => setValues({ ...values, [name]: event.target.value })}
              />
            ))}
          </div>
        </fieldset>
      )}
      {plan && <Preview {...plan} />}
      {!!plan?.clashes.length && (
        <Tick
          label="Replace saved servers of the same names"
          checked={replace}
          onChange={(event) => setReplace(event.target.checked)}
        />
      )}
      {plan?.losses.map(({ name, lost }) => (
        <Notice key={name} tone="warn">
          Replacing {name} forgets its stored {lost.join(", ")}. To keep that, edit the server instead.
        </Notice>
      ))}
      {plan?.servers.some(({ command }) => command) && (
        <p className="muted">Commands start at once on the server's machine, outside any workspace. Read them first.</p>
      )}
    </FormDialog>
  );
}

function Preview({ servers, skipped, notes, clashes }: ImportPlan) {
  return (
    <ul className="card servers-preview" aria-label="Preview">
      {servers.map((server) => {
        const { name, url, env, headers } = server;
        const names = Object.keys(env ?? headers ?? {});
        const own = notes.filter((note) => note.name === name).map(({ detail }) => detail);
        return (
          <li key={name}>
            {clashes.includes(name) ? <Badge tone="warn">Replace</Badge> : <Badge tone="good">Add</Badge>}
            <div>
              <strong>{name}</strong>
              <pre className="servers-exact">{url ?? lineOf(server)}</pre>
              <p className="muted">{[...(names.length ? [`With ${names.join(", ")}.`] : []), ...own].join(" ")}</p>
            </div>
          </li>
        );
      })}
      {skipped.map(({ name, reason, detail }, index) => (
        // biome-ignore lint/suspicious/noArrayIndexKey: a config can repeat a name
        <li key={index}>
          <Badge tone={reason === "invalid" ? "bad" : "plain"}>Left out</Badge>
          <div>
            <strong>{name}</strong>
            <p className="muted">{detail}</p>
          </div>
        </li>
      ))}
    </ul>
  );
}
