import { useState } from "react";
import type { NetworkPolicy, Workspace } from "../../../src/sdk/index.js";
import { FormDialog } from "../../ui/dialog.js";
import { Field, Segments, Tick } from "../../ui/field.js";

export const modeTitles = { open: "Open", allowlist: "Allowlist", none: "None" };
export const modeMeanings = {
  open: "It can reach the public internet, and no private address.",
  allowlist: "It can reach only what is listed.",
  none: "It can reach nothing. Its links still work.",
};

export function PolicyDialog(props: { workspace: Workspace; policy: NetworkPolicy; onClose(): void }) {
  const { workspace, policy, onClose } = props;
  const [mode, setMode] = useState(policy.mode);
  function set(field: (name: string) => string) {
    if (mode !== "allowlist") return workspace.network.set({ mode });
    const hosts = field("hosts").match(/[^\s,]+/g) ?? [];
    return workspace.network.set({ mode, hosts, registries: field("registries") !== "" });
  }
  return (
    <FormDialog title="Network policy" verb="Save" onClose={onClose} onSubmit={set}>
      <div>
        <Segments<NetworkPolicy["mode"]> label="Mode" options={modeTitles} value={mode} onChange={setMode} />
      </div>
      <p className="muted">
        {modeMeanings[mode]} A change holds at once, and cuts the connections that it forbids. Later forks inherit it.
      </p>
      <div hidden={mode !== "allowlist"}>
        <div className="stack">
          <Field label="Hosts" hint="One on each line: HOST, HOST:PORT or *.DOMAIN.">
            {(attributes) => (
              <textarea
                {...{ ...attributes, name: "hosts", className: "mono", rows: 6, spellCheck: false }}
                defaultValue={policy.hosts.join("\n")}
              />
            )}
          </Field>
          <Tick name="registries" label="Also the package registries" defaultChecked={policy.registries} />
        </div>
      </div>
    </FormDialog>
  );
}
