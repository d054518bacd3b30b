import { useState } from "react";
import { Tick } from "./field.js";

const mostShown = 100;

interface Props {
  label: string;
  options: { id: string; name: string }[];
  value: string[];
  onChange(ids: string[]): void;
}

/** Any number of choices, from a list that may be long. */
export function Picks({ label, options, value, onChange }: Props) {
  const [search, setSearch] = useState("");
  const found = options.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()));
  return (
    <fieldset className="picks" aria-label={label}>
      {options.length > 8 && (
        <input
          type="search"
          aria-label={`Search ${label.toLowerCase()}`}
          placeholder="Search"
          value={search}
          onChange={(event) => setSearch(event.target.value)}
          onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
        />
      )}
      <div>
        {found.slice(0, mostShown).map(({ id, name }) => (
          <Tick
            key={id}
            label={name}
            checked={value.includes(id)}
            onChange={({ target }) => onChange(target.checked ? [...value, id] : value.filter((other) => other !== id))}
          />
        ))}
      </div>
      <p className="muted">
        {value.length} of {options.length} chosen.
        {found.length > mostShown && ` Search to see beyond the first ${mostShown}.`}
      </p>
    </fieldset>
  );
}
