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
  const [port, setPort] = useState(link?.port ?? 0);
  // Only what the person chooses is sent, so a port's link keeps its other terms, even one that this page has not seen.
  const [access, setAccess] = useState<LinkAccess>();
  const [expires, setExpires] = useState<string>();
  const present = open.find((other) => other.port === port) ?? link;
  const until = present?.expires_at_ms;
  const shownAccess = access ?? present?.access ?? "signed_in";

  async function expose() {
    if (present && !(await workspace.ports()).some(({ token }) => token === present.token)) {
      throw new Error("That link was revoked, or has expired. Close this, and create a new one.");
    }
    const expiresInMs = expires === undefined || expires === "keep" ? undefined : Number(expires) || null;
    return workspace.expose(port, { access, expiresInMs });
  }
  function choosePort(next: number) {
    setPort(next);
    if (expires === "keep") setExpires(undefined);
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
          onChange={({ target }) => choosePort(Number(target.value))}
          hint={present && "This port has a link. It keeps its URL, and the terms that you leave alone."}
        />
      )}
      <Choice
        label="Access"
        hint={accesses[shownAccess].who}
        options={linkAccesses.map((value) => [value, accesses[value].word])}
        value={shownAccess}
        onChange={({ target }) => setAccess(target.value as LinkAccess)}
      />
      <Choice
        label="Expires"
        options={[...(until ? [["keep", new Date(until).toLocaleString()] as const] : []), ...lifetimes]}
        value={expires ?? (until ? "keep" : "")}
        onChange={({ target }) => setExpires(target.value)}
      />
    </FormDialog>
  );
}
