import { Play } from "lucide-react";
import { type ChangeEvent, useEffect, useRef, useState } from "react";
import { stringifyExact } from "../../../src/contract/exact-json.js";
import { useAction } from "../../server/action.js";
import { Button } from "../../ui/button.js";
import { FormDialog } from "../../ui/dialog.js";
import { Field, Tick } from "../../ui/field.js";
import { Problem, Prose } from "../../ui/states.js";
import { Result } from "./result.js";
import { callTool, type Tool } from "./rpc.js";
import { argumentsOf, type Parameter, parametersOf, shown } from "./schema.js";

const whole: Parameter = {
  name: "arguments",
  kind: "json",
  required: true,
  description: "",
  choices: [],
  fallback: "",
};

export function ToolForm({ tool, workspace }: { tool: Tool; workspace: { id: string; name: string } }) {
  const parameters = parametersOf(tool.inputSchema);
  const isOurs = !tool.name.includes("__");
  const [texts, setTexts] = useState(new Map(isOurs ? [["environment", workspace.name]] : []));
  const [json, setJson] = useState<string>();
  const [fault, setFault] = useState<Error>();
  const [unconfirmed, setUnconfirmed] = useState<object>();
  const call = useAction((given: object) => callTool(tool.name, given, workspace.id), { inline: true });
  const answer = useRef<HTMLDivElement>(null);
  const [problem, result] = fault ? [fault] : [call.error, call.data];
  useEffect(() => {
    if (problem || result) answer.current?.scrollIntoView({ block: "nearest" });
  }, [problem, result]);

  function submit() {
    try {
      const given =
        json === undefined
          ? argumentsOf(parameters, texts)
          : (argumentsOf([whole], new Map([[whole.name, json]]))[whole.name] as object);
      setFault(undefined);
      // A command is asked for as plainly as in the terminal beside it.
      if (tool.annotations?.destructiveHint && tool.name !== "run_command") setUnconfirmed(given);
      else call.mutate(given);
    } catch (error) {
      setFault(error as Error);
    }
  }

  function asJson() {
    const entries = parameters.flatMap((parameter) => {
      try {
        return Object.entries(argumentsOf([parameter], texts));
      } catch {
        return [];
      }
    });
    return stringifyExact(Object.fromEntries(entries), 2);
  }

  const inputs = (required: boolean) =>
    parameters
      .filter((parameter) => parameter.required === required)
      .map((parameter) => (
        <Input
          key={parameter.name}
          parameter={parameter}
          value={texts.get(parameter.name) ?? ""}
          onChange={(text) => setTexts(new Map(texts).set(parameter.name, text))}
        />
      ));
  const optional = inputs(false);
  return (
    <>
      <form
        className="stack tool-form"
        noValidate
        onSubmit={(event) => {
          event.preventDefault();
          if (!call.isPending) submit();
        }}
        onKeyDown={(event) => {
          if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.requestSubmit();
        }}
      >
        {tool.description && (
          <details>
            <summary>What it does</summary>
            <p className="muted">
              <Prose text={shown(tool.description)} />
            </p>
          </details>
        )}
        {json === undefined ? inputs(true) : <Input parameter={whole} value={json} onChange={setJson} />}
        {json === undefined && optional.length > 0 && (
          <details open={optional.length === parameters.length}>
            <summary>{optional.length} optional</summary>
            <div className="stack">{optional}</div>
          </details>
        )}
        <div className="row tool-call">
          <Button type="submit" look="primary" icon={Play} busy={call.isPending}>
            Call
          </Button>
          <span className="grow" />
          <Tick
            label="Write as JSON"
            checked={json !== undefined}
            onChange={({ target }) => setJson(target.checked ? asJson() : undefined)}
          />
        </div>
      </form>
      <div ref={answer} className="tool-answer" aria-live="polite">
        {problem ? <Problem error={problem} /> : result && <Result result={result} />}
      </div>
      {unconfirmed && (
        <FormDialog
          title={`Call ${tool.name}?`}
          verb="Call it"
          danger
          onSubmit={async () => call.mutate(unconfirmed)}
          onClose={() => setUnconfirmed(undefined)}
        >
          <p>This tool can overwrite or end something.</p>
        </FormDialog>
      )}
    </>
  );
}

const manners: Partial<Record<Parameter["kind"], string>> = {
  lines: "One on each line, or a JSON array.",
  json: "JSON.",
  any: "Text, or JSON.",
};

function Input({ parameter, value, onChange }: { parameter: Parameter; value: string; onChange(text: string): void }) {
  const { name, kind, required, description, choices, fallback } = parameter;
  const hint = [manners[kind], description].filter(Boolean).join(" ");
  const control = {
    className: "mono",
    required,
    value,
    onChange: (event: ChangeEvent<{ value: string }>) => onChange(event.target.value),
  };
  const typed = { ...control, placeholder: fallback, spellCheck: false, autoCapitalize: "off" };
  return (
    <Field label={name} hint={hint && <Prose text={hint} />}>
      {(attributes) =>
        kind === "choice" ? (
          <select {...attributes} {...control}>
            <option value="">{required ? "Choose one" : `Default${fallback && `: ${fallback}`}`}</option>
            {choices.map((choice, index) => (
              <option key={JSON.stringify(choice)} value={index}>
                {shown(choice)}
              </option>
            ))}
          </select>
        ) : kind === "number" || kind === "integer" ? (
          <input {...attributes} {...typed} />
        ) : (
          <textarea {...attributes} {...typed} rows={kind === "text" ? 1 : 3} />
        )
      }
    </Field>
  );
}
