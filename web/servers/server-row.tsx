import { Pencil, PlugZap, Trash2, X } from "lucide-react";
import { count } from "../../src/contract/wording.js";
import type { SavedServer } from "../../src/sdk/index.js";
import { useAction } from "../server/action.js";
import { client } from "../server/client.js";
import { Badge } from "../ui/badges.js";
import { Button } from "../ui/button.js";
import { visible } from "../ui/visible.js";
import { lineOf } from "./draft.js";
import { TrialResult, useTrial } from "./trial.js";

const tones = { up: "good", connecting: "info", down: "bad", disabled: "plain" } as const;

export function ServerRow({ server, onEdit, onRemove }: { server: SavedServer; onEdit(): void; onRemove(): void }) {
  const { name, state, enabled, access, error, left_out } = server;
  const trial = useTrial(() => client.servers.test(name));
  const toggle = useAction(() => client.servers.edit(name, { enabled: !enabled }));
  const valueNames = [...server.env_names, ...server.header_names];
  const facts = [
    state === "up" && `${count(server.tool_count, "tool")} as ${server.prefix}__…`,
    `For ${Array.isArray(access) ? count(access.length, "account") : access}`,
    valueNames.length > 0 && `With ${valueNames.join(", ")}`,
  ];
  const switchTo = enabled ? "Disable" : "Enable";
  return (
    <li className="servers-row" aria-label={name}>
      <div className="row wrap">
        <div className="grow servers-summary">
          <div className="row">
            <h2 className="clip">{name}</h2>
            <Badge tone={tones[state]}>{state}</Badge>
          </div>
          <p className="mono clip">{visible(server.url ?? lineOf(server))}</p>
          <p className="muted">{facts.filter(Boolean).join(" · ")}</p>
        </div>
        <div className="row">
          <Button icon={PlugZap} aria-label={`Test ${name}`} busy={trial.isPending} onClick={() => trial.mutate()}>
            Test
          </Button>
          <Button aria-label={`${switchTo} ${name}`} busy={toggle.isPending} onClick={() => toggle.mutate()}>
            {switchTo}
          </Button>
          <Button
            look="quiet"
            icon={Pencil}
            label={`Edit ${name}`}
            onClick={() => {
              trial.reset();
              onEdit();
            }}
          />
          <Button look="quiet" icon={Trash2} label={`Remove ${name}`} onClick={onRemove} />
        </div>
      </div>
      {error && <pre className="servers-reason">{error}</pre>}
      {left_out.length > 0 && (
        <details>
          <summary className="muted">{count(left_out.length, "tool")} left out</summary>
          <pre>{left_out.join("\n")}</pre>
        </details>
      )}
      <div className="servers-tested">
        <TrialResult trial={trial} />
        {trial.data && <Button look="quiet" icon={X} label="Hide the result" onClick={() => trial.reset()} />}
      </div>
    </li>
  );
}
