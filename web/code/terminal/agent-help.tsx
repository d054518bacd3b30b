import { Button } from "../../ui/button.js";
import { Snippet } from "../../ui/copy.js";
import { Dialog } from "../../ui/dialog.js";

const commands = {
  "Claude Code": `claude mcp add --transport http coppice "$COPPICE_MCP_URL" --header 'Authorization: Bearer \${COPPICE_MCP_TOKEN}'`,
  Codex: 'codex mcp add coppice --url "$COPPICE_MCP_URL" --bearer-token-env-var COPPICE_MCP_TOKEN',
};

export function AgentHelp({ onClose }: { onClose(): void }) {
  return (
    <Dialog title="Run an agent in this terminal" onClose={onClose} wide>
      <p>
        The shell has <code>COPPICE_MCP_URL</code> and <code>COPPICE_MCP_TOKEN</code>. The token is for this workspace
        alone, and ends with the terminal. Install your agent in the workspace, and tell it of them once:
      </p>
      {Object.entries(commands).map(([agent, command]) => (
        <div key={agent} className="field">
          <h3>{agent}</h3>
          <Snippet text={command} what={`the command for ${agent}`} />
        </div>
      ))}
      <footer>
        <Button onClick={onClose}>Close</Button>
      </footer>
    </Dialog>
  );
}
