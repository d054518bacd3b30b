import { useState } from "react";
import { presetNames, presetOf, presets } from "../../src/contract/secret-terms.js";
import type { Secret, SecretChange } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { Choice } from "../ui/choice.js";
import { FormDialog } from "../ui/dialog.js";
import { Field, Segments } from "../ui/field.js";
import { Notice } from "../ui/states.js";

type Preset = (typeof presetNames)[number];

const listIn = (text: string) => text.split(/[\s,]+/).filter(Boolean);
/** Not trimmed, since a written file is kept to the byte. */
const valueIn = (form: FormData) => String(form.get("value"));

export function AddSecret({ onClose }: { onClose(): void }) {
  const [kind, setKind] = useState<Secret["kind"]>("brokered");
  const [name, setName] = useState("");
  const [chosen, choose] = useState<Preset | "">();
  const preset = (chosen ?? presetOf(name.trim())) || undefined;
  function choosePreset(next: Preset | "") {
    choose(next);
    if (!name || presetOf(name)) setName((next && presets[next].variables[0]) ?? "");
  }
  async function add(field: (name: string) => string, form: FormData) {
    const [hosts, methods, paths] = ["hosts", "methods", "paths"].map((list) => listIn(field(list)));
    const terms =
      kind === "written"
        ? { written: true, file: field("file") || null }
        : { preset, hosts, methods, paths, username: field("username") || null };
    return `Added ${(await client.secrets.add({ name: name.trim(), value: valueIn(form), ...terms })).name}.`;
  }
  return (
    <FormDialog title="Add a secret" verb="Add" onClose={onClose} onSubmit={add}>
      <Field
        label="Name"
        hint="The variable that a workspace gets."
        className="mono"
        placeholder="GITHUB_TOKEN"
        required
        value={name}
        onChange={({ target }) => setName(target.value)}
      />
      <Value label="Value" />
      <div>
        <Segments<typeof kind>
          label="Kind"
          options={{ brokered: "Brokered", written: "Written" }}
          value={kind}
          onChange={setKind}
        />
      </div>
      {kind === "written" ? (
        <>
          <Notice tone="warn">A workspace gets the real value, which it can read and leak.</Notice>
          <Field
            label="File"
            name="file"
            className="mono"
            placeholder="~/.ssh/id_ed25519"
            hint="Optional. The value goes in this file, and the variable holds its path."
          />
        </>
      ) : (
        <>
          <p className="muted">A workspace gets a placeholder. The server puts the value into requests to its hosts.</p>
          <Choice
            label="Preset"
            options={[["", "None"], ...presetNames.map((known) => [known, known] as const)]}
            value={preset ?? ""}
            onChange={({ target }) => choosePreset(target.value as Preset | "")}
          />
          <Field
            label="Hosts"
            name="hosts"
            className="mono"
            required={!preset}
            placeholder={preset ? undefined : "api.example.com, *.example.org:8443"}
            hint={preset && `Left empty: ${presets[preset].hosts.join(", ")}.`}
          />
          <details>
            <summary className="muted">Methods, paths and git's user name</summary>
            <div className="stack settings-more">
              <Field label="Only these methods" name="methods" className="mono" placeholder="GET, HEAD" />
              <Field label="Only paths that start with" name="paths" className="mono" placeholder="/repos/you/" />
              <Field label="What git sends with it" name="username" className="mono" placeholder="x-access-token" />
            </div>
          </details>
        </>
      )}
    </FormDialog>
  );
}

interface RotateProps {
  secret: Secret;
  onRotated(change: SecretChange): void;
  onClose(): void;
}

export function RotateSecret({ secret: { name, kind, by_reference }, onRotated, onClose }: RotateProps) {
  async function rotate(_: unknown, form: FormData) {
    onRotated(await client.secrets.rotate(name, { value: valueIn(form) }));
    return `Rotated ${name}.`;
  }
  return (
    <FormDialog title={`Rotate ${name}`} verb="Rotate" onClose={onClose} onSubmit={rotate}>
      <Value label="New value" />
      <p className="muted">
        {kind === "brokered" ? "It is used from the next request on." : "Commands that start from now on have it."}
        {by_reference && " It takes the place of the reference to the server's variable or file."}
      </p>
    </FormDialog>
  );
}

/** A password field would drop the line breaks of a pasted key, and the browser would offer to save it. */
function Value({ label }: { label: string }) {
  return (
    <Field label={label}>
      {(attributes) => (
        <textarea
          className="mono settings-masked"
          {...{ name: "value", rows: 2, required: true, ...attributes }}
          {...{ spellCheck: false, autoComplete: "off", autoCapitalize: "off", autoCorrect: "off" }}
        />
      )}
    </Field>
  );
}
