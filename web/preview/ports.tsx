import { useState } from "react";
import type { WorkspaceOverview } from "../../src/sdk/index.js";
import { Button } from "../ui/button.js";
import { FormDialog } from "../ui/dialog.js";
import { Field } from "../ui/field.js";
import { Empty } from "../ui/states.js";

const portInput = { name: "port", type: "number", min: 1, max: 65535, required: true, placeholder: "3000" };

/** Each known port with its service's name. Those with a link, here or `inherited`, come first: someone meant them to be seen. */
export function portsOf({ links, services }: WorkspaceOverview, inherited: number[]): Map<number, string | undefined> {
  const ports = new Map<number, string | undefined>(
    [...links.map(({ port }) => port), ...inherited].map((port) => [port, undefined]),
  );
  for (const { port, name } of services) if (port) ports.set(port, name);
  return ports;
}

export function PortForm({ onChoose }: { onChoose(port: string): void }) {
  const form = (
    <form className="row preview-port" action={(fields) => onChoose(String(fields.get("port")))}>
      <input aria-label="Port" {...portInput} />
      <Button type="submit">Preview</Button>
    </form>
  );
  return (
    <Empty title="Which port is the app on?" action={form}>
      No link or service names one.
    </Empty>
  );
}

export function PortChoice(props: { ports: ReturnType<typeof portsOf>; port: number; onChoose(port: string): void }) {
  const { ports, port, onChoose } = props;
  const [asking, setAsking] = useState(false);
  return (
    <>
      <select
        aria-label="Port"
        value={port}
        onChange={({ target }) => (target.value ? onChoose(target.value) : setAsking(true))}
      >
        {[...new Set([...ports.keys(), port])].map((one) => (
          <option key={one} value={one}>
            {ports.get(one) ?? "port"} :{one}
          </option>
        ))}
        <option value="">Another port…</option>
      </select>
      {asking && (
        <FormDialog
          title="Preview another port"
          verb="Preview"
          onClose={() => setAsking(false)}
          onSubmit={async (field) => onChoose(field("port"))}
        >
          <Field label="Port" hint="If it has no link, it gets one that only you can open." {...portInput} />
        </FormDialog>
      )}
    </>
  );
}
