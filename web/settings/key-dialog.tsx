import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import type { CreatedKey, Role } from "../../src/sdk/index.js";
import { client } from "../server/client.js";
import { Choice } from "../ui/choice.js";
import { FormDialog } from "../ui/dialog.js";
import { Field, Tick } from "../ui/field.js";
import { Picks } from "../ui/picks.js";
import { Loaded } from "../ui/states.js";

const powers: Record<Role, string> = {
  viewer: "Reads state, files, diffs and logs, and visits links.",
  collaborator: "Also creates, runs, writes, forks, pauses and archives.",
  owner: "Also manages links, secrets and network policy, and deletes for good.",
};
const dayMs = 86_400_000;

export function KeyDialog({ onCreated, onClose }: { onCreated(key: CreatedKey): void; onClose(): void }) {
  const [role, setRole] = useState<Role>("collaborator");
  const [workspaces, setWorkspaces] = useState<string[]>();
  async function create(field: (name: string) => string) {
    if (workspaces?.length === 0) throw new Error("Choose a workspace, or let the key reach them all.");
    const expires_in_ms = Number(field("days")) * dayMs || null;
    onCreated(await client.keys.create({ role, workspaces, expires_in_ms, label: field("label") || null }));
  }
  return (
    <FormDialog title="New API key" verb="Create" onClose={onClose} onSubmit={create}>
      <Field label="Label" name="label" placeholder="ci" maxLength={200} />
      <Choice
        label="Role"
        hint={powers[role]}
        options={Object.keys(powers).map((name) => [name, name])}
        value={role}
        onChange={({ target }) => setRole(target.value as Role)}
      />
      <Choice
        label="Expires"
        name="days"
        defaultValue={30}
        options={[
          [1, "In a day"],
          [7, "In 7 days"],
          [30, "In 30 days"],
          [90, "In 90 days"],
          [365, "In a year"],
          [0, "Never"],
        ]}
      />
      <Tick
        label="Only some workspaces, and the forks that it makes of them"
        checked={workspaces !== undefined}
        onChange={({ target }) => setWorkspaces(target.checked ? [] : undefined)}
      />
      {workspaces && <Workspaces value={workspaces} onChange={setWorkspaces} />}
    </FormDialog>
  );
}

function Workspaces(props: { value: string[]; onChange(ids: string[]): void }) {
  const query = useQuery({ queryKey: ["workspaces"], queryFn: () => client.list(), refetchInterval: 10_000 });
  return (
    <Loaded query={query}>
      {(all) => <Picks label="Workspaces" options={all.filter(({ state }) => state !== "archived")} {...props} />}
    </Loaded>
  );
}
