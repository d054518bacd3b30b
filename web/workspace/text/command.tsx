import "./command.css";
import { shellWords } from "../../../src/contract/wording.js";

/** A script as it was typed, without the shell that was asked to run it. */
export function commandText(argv: string[]): string {
  const [program = "", flag = "", script] = argv;
  return argv.length === 3 && script && /^(ba)?sh$/.test(program) && /^-[le]*c$/.test(flag) ? script : shellWords(argv);
}

export function Command({ argv }: { argv: string[] }) {
  const text = commandText(argv);
  return (
    <code className="clip command-text" title={text}>
      {text}
    </code>
  );
}
