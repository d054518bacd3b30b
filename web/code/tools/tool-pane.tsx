import { useQuery } from "@tanstack/react-query";
import { untilAnswered } from "../../server/refusal.js";
import { Choice } from "../../ui/choice.js";
import { Empty, Loaded } from "../../ui/states.js";
import { useUrlState } from "../../ui/url-state.js";
import { listTools } from "./rpc.js";
import { ToolForm } from "./tool-form.js";

export function ToolPane({ workspace }: { workspace: { id: string; name: string } }) {
  const [name, choose] = useUrlState("tool", "run_command");
  const query = useQuery({
    queryKey: ["tools"],
    queryFn: listTools,
    // Listing keeps external servers running.
    refetchInterval: untilAnswered,
  });
  return (
    <Loaded query={query}>
      {(tools) => {
        const tool = tools.find((tool) => tool.name === name);
        return (
          <div className="code-scroll padded stack">
            <Choice
              label="Tool"
              className="mono"
              options={[
                ...(tool ? [] : [[name, "Choose one"] as const]),
                ...tools.map(({ name }) => [name, name] as const),
              ]}
              value={name}
              onChange={({ target }) => choose(target.value)}
            />
            {tool ? <ToolForm key={name} {...{ tool, workspace }} /> : <Empty title="There is no such tool" />}
          </div>
        );
      }}
    </Loaded>
  );
}
