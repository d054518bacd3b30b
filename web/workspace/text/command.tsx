import "./command.css";
import { commandText } from "../../ui/commands.js";

export function Command({ argv }: { argv: string[] }) {
  const text = commandText(argv);
  return (
    <code className="clip command-text" title={text}>
      {text}
    </code>
  );
}
