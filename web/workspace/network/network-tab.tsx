import "./network.css";
import { useQuery } from "@tanstack/react-query";
import { Pencil } from "lucide-react";
import { useState } from "react";
import { describePolicy } from "../../../src/contract/network-terms.js";
import { Badge } from "../../ui/badges.js";
import { Button } from "../../ui/button.js";
import { Card } from "../../ui/page.js";
import { Loaded, Notice } from "../../ui/states.js";
import { useMayChange } from "../may.js";
import type { TabProps } from "../tab.js";
import { modeMeanings, modeTitles, PolicyDialog } from "./policy-dialog.js";
import { TrafficLog } from "./traffic-log.js";

export function NetworkTab({ workspace, status }: TabProps) {
  const query = useQuery({ queryKey: ["network", workspace.id], queryFn: () => workspace.network.status() });
  const mayManage = useMayChange("network.manage", status);
  const [editing, setEditing] = useState(false);
  const edit = mayManage && (
    <Button icon={Pencil} onClick={() => setEditing(true)}>
      Change
    </Button>
  );
  return (
    <Loaded query={query}>
      {({ policy, ceiling }) => (
        <>
          <Card title="Policy" actions={edit}>
            <div className="stack padded">
              <p className="row">
                <Badge tone={policy.mode === "open" ? "plain" : "info"}>{modeTitles[policy.mode]}</Badge>
                {modeMeanings[policy.mode]}
              </p>
              {(policy.registries || policy.hosts.length > 0) && (
                <ul className="row wrap" aria-label="Allowed hosts">
                  {[...(policy.registries ? ["package registries"] : []), ...new Set(policy.hosts)].map((host) => (
                    <li key={host} className="mono allowed-host">
                      {host}
                    </li>
                  ))}
                </ul>
              )}
              {ceiling.mode !== "open" && (
                <Notice>A host must also pass the server's ceiling: {describePolicy(ceiling)}.</Notice>
              )}
            </div>
          </Card>
          <TrafficLog workspace={workspace} network={{ policy, ceiling }} mayAllow={mayManage} />
          {editing && <PolicyDialog workspace={workspace} policy={policy} onClose={() => setEditing(false)} />}
        </>
      )}
    </Loaded>
  );
}
