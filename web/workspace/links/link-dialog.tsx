import { useState } from "react";
import { linkAccesses } from "../../../src/contract/link-terms.js";
import type { LinkAccess, PortShare, Workspace } from "../../../src/sdk/index.js";
import { Choice } from "../../ui/choice.js";
import { FormDialog } from "../../ui/dialog.js";
import { Field } from "../../ui/field.js";

export const accesses = {
  private: { word: "Private", tone: "plain", who: "Only someone who is signed in to this account." },
  signed_in: { word: "Signed in", tone: "info", who: "Anyone who has the link, and an account on this server." },
  public: { word: "Public", tone: "warn", who: "Anyone who has the link and can reach this server, with no sign-in." },
} as const;

const hourMs = 3_600_000;
const lifetimes = [
  ["", "Never"],
  [hourMs, "In an hour"],
  [24 * hourMs, "In a day"],
  [168 * hourMs, "In a week"],
  [720 * hourMs, "In 30 days"],
] as const;

interface Props {
  workspace: Workspace;
  open: PortShare[];
  /** The link to change. Without it, one is made. */
  link: PortShare | undefined;
  onClose(): void;
}

export function LinkDialog({ workspace, open, link, onClose }: Props) {
  const [access, setAccess] = useState(link?.access ?? "signed_in");
  const [port, setPort] = useState(link?.port ?? 0);
  function expose(field: (name: string) => string) {
    const expiresInMs = field("expires") === "keep" ? undefined : Number(field("expires")) || null;
    return workspace.expose(port, { access, expiresInMs });
  }
  return (
    <FormDialog
      title={link ? `Change the link to port ${link.port}` : "Create a link"}
      verb={link ? "Save" : "Create"}
      onClose={onClose}
      onSubmit={expose}
    >
      {!link && (
        <Field
          label="Port"
          {...{ type: "number", min: 1, max: 65535, placeholder: "5173", required: true }}
          onChange={({ target }) => setPort(Number(target.value))}
          hint={open.some((other) => other.port === port) && "This port has a link. It keeps its URL, on these terms."}
        />
      )}
      <Choice
        label="Access"
        hint={accesses[access].who}
        options={linkAccesses.map((value) => [value, accesses[value].word])}
        value={access}
        onChange={({ target }) => setAccess(target.value as LinkAccess)}
      />
      <Choice
        label="Expires"
        name="expires"
        options={[
          ...(link?.expires_at_ms ? [["keep", new Date(link.expires_at_ms).toLocaleString()] as const] : []),
          ...lifetimes,
        ]}
      />
    </FormDialog>
  );
}
