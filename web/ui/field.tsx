import { type ComponentProps, type ReactNode, useId } from "react";

type Described = { id: string; "aria-describedby": string | undefined };

interface Props extends Omit<ComponentProps<"input">, "children"> {
  label: string;
  hint?: ReactNode;
  /** A control other than an input, which takes these attributes. */
  children?: (attributes: Described) => ReactNode;
}

export function Field({ label, hint, children, ...input }: Props) {
  const id = useId();
  const attributes = { id, "aria-describedby": hint ? `${id}-hint` : undefined };
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children?.(attributes) ?? (
        <input autoComplete="off" autoCapitalize="off" spellCheck={false} {...attributes} {...input} />
      )}
      {hint && <p id={`${id}-hint`}>{hint}</p>}
    </div>
  );
}

export function Tick({ label, ...input }: ComponentProps<"input"> & { label: ReactNode }) {
  return (
    <label className="row">
      <input type="checkbox" {...input} />
      <span>{label}</span>
    </label>
  );
}

/** One choice of a few, all in view. */
export function Segments<Value extends string>(props: {
  label: string;
  options: Record<Value, ReactNode>;
  value: Value;
  onChange(value: Value): void;
}) {
  return (
    <fieldset className="segments" aria-label={props.label}>
      {(Object.keys(props.options) as Value[]).map((value) => (
        <button key={value} type="button" aria-pressed={value === props.value} onClick={() => props.onChange(value)}>
          {props.options[value]}
        </button>
      ))}
    </fieldset>
  );
}
