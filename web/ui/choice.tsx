import type { ComponentProps, ReactNode } from "react";
import { Field } from "./field.js";

interface Props extends ComponentProps<"select"> {
  label: string;
  hint?: ReactNode;
  options: (readonly [value: string | number, title: string])[];
}

export function Choice({ label, hint, options, ...select }: Props) {
  return (
    <Field label={label} hint={hint}>
      {(attributes) => (
        <select {...attributes} {...select}>
          {options.map(([value, title]) => (
            <option key={value} value={value}>
              {title}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}
