import { Plus, X } from "lucide-react";
import { Button } from "../ui/button.js";
import type { Pair } from "./draft.js";

interface Props {
  noun: "Variable" | "Header";
  pairs: Pair[];
  onChange(pairs: Pair[]): void;
}

export function Pairs({ noun, pairs, onChange }: Props) {
  const change = (id: number, to: Partial<Pair>) =>
    onChange(pairs.map((pair) => (pair.id === id ? { ...pair, ...to } : pair)));
  const add = () => onChange([...pairs, { id: (pairs.at(-1)?.id ?? 0) + 1, name: "", value: "", stored: false }]);
  return (
    <fieldset className="servers-pairs">
      <legend>{noun}s</legend>
      {pairs.map(({ id, name, value, stored }, index) => (
        <div key={id} className="row">
          <input
            className="mono grow"
            aria-label={`${noun} ${index + 1}`}
            placeholder={noun === "Header" ? "Authorization" : "API_KEY"}
            {...{ autoComplete: "off", autoCapitalize: "off", spellCheck: false, autoFocus: !stored && !name }}
            readOnly={stored}
            value={name}
            onChange={(event) => change(id, { name: event.target.value })}
          />
          <input
            className="grow"
            type="password"
            autoComplete="new-password"
            aria-label={`Value of ${name || `${noun} ${index + 1}`}`}
            placeholder={stored ? "Kept as stored" : "Value"}
            value={value}
            onChange={(event) => change(id, { value: event.target.value })}
          />
          <Button
            look="quiet"
            icon={X}
            label={`Drop ${name || `${noun} ${index + 1}`}`}
            onClick={() => onChange(pairs.filter((pair) => pair.id !== id))}
          />
        </div>
      ))}
      <div className="row wrap">
        <Button icon={Plus} onClick={add}>
          Add a {noun.toLowerCase()}
        </Button>
        <span className="muted">Values are encrypted, and never shown again.</span>
      </div>
    </fieldset>
  );
}
