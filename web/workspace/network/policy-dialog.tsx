import { useState } from "react";
import { droppedFrom } from "../../../src/contract/network-terms.js";
import type { NetworkPolicy, Workspace } from "../../../src/sdk/index.js";
import { FormDialog } from "../../ui/dialog.js";
import { Field, Segments, Tick } from "../../ui/field.js";
import { Notice } from "../../ui/states.js";

export const modeTitles = { open: "Open", allowlist: "Allowlist", none: "None" };
export const modeMeanings = {
  open: "It can reach the public internet, and no private address.",
  allowlist: "It can reach only what is listed.",
  none: "It can reach nothing. Its links still work.",
};

export function PolicyDialog(props: { workspace: Workspace; policy: NetworkPolicy; onClose(): void }) {
  const { workspace, policy, onClose } = props;
  const [mode, setMode] = useState(policy.mode);
  const [text, setText] = useState(policy.hosts.join("\n"));
  const [registries, setRegistries] = useState(policy.registries);
  const list: Pick<NetworkPolicy, "hosts" | "registries"> =
    mode === "allowlist" ? { hosts: text.match(/[^\s,]+/g) ?? [], registries } : { hosts: [], registries: false };
  // `policy` is live, so this also names a host that was allowed while the dialog was open.
  const dropped = droppedFrom(policy, list);
  const set = () => workspace.network.set({ mode, ...list });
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
                {...{ ...attributes, className: "mono", rows: 6, spellCheck: false }}
                value={text}
                onChange={({ target }) => setText(target.value)}
              />
            )}
          </Field>
          <Tick
            label="Also the package registries"
            checked={registries}
            onChange={({ target }) => setRegistries(target.checked)}
          />
        </div>
      </div>
      {dropped && <Notice tone="warn">Saving takes these off the allowlist, for good: {dropped}.</Notice>}
    </FormDialog>
  );
}
