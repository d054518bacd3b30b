import { useState } from "react";
import { useLocation } from "wouter";
import { inShell } from "../../ui/commands.js";
import { FormDialog } from "../../ui/dialog.js";
import { Field } from "../../ui/field.js";
import type { TabProps } from "../tab.js";

export function AddDialog({
  workspace,
  status,
  base,
  taken,
  onClose,
}: TabProps & { taken: string[]; onClose(): void }) {
  const [, navigate] = useLocation();
  const [name, setName] = useState("");
  const replaces = taken.includes(name);
  async function add(field: (name: string) => string) {
    const [argv, cwd, port] = [inShell(field("command")), field("cwd") || null, Number(field("port")) || null];
    await workspace.services.set({ name, argv, cwd, port });
    navigate(`${base}/services/${name}`);
  }
  return (
    <FormDialog title="Add a service" verb={replaces ? "Replace" : "Add"} onClose={onClose} onSubmit={add}>
      <Field
        label="Name"
        placeholder="web"
        required
        onChange={({ target }) => setName(target.value.trim())}
        hint={
          replaces &&
          "This replaces the service of that name. Its command, port, directory, variables and user are not kept."
        }
      />
      <Field
        label="Command"
        {...{ name: "command", className: "mono", placeholder: "npm run dev", required: true }}
        hint={`It must stay in the foreground.${status.state === "running" ? "" : " This starts the workspace."}`}
      />
      <Field
        label="Port"
        {...{ name: "port", type: "number", min: 1, max: 65535, placeholder: "Optional" }}
        hint="A visit to this port's link waits for the service to listen."
      />
      <Field label="Directory" name="cwd" className="mono" placeholder="~/work, or else ~" />
    </FormDialog>
  );
}
