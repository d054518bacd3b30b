import { type ReactNode, useId, useLayoutEffect, useRef } from "react";
import { useAction } from "../server/action.js";
import { Button } from "./button.js";
import { Problem } from "./states.js";

interface Props {
  title: string;
  onClose(): void;
  wide?: boolean;
  children?: ReactNode;
}

/** Open for as long as it is rendered. The browser keeps the focus in it, and gives it back afterwards. */
export function Dialog({ title, onClose, wide, children }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return (
    <dialog ref={element} className={wide ? "wide" : undefined} aria-labelledby={id} onClose={onClose}>
      <div className="stack">
        <h2 id={id}>{title}</h2>
        {children}
      </div>
    </dialog>
  );
}

interface FormProps extends Props {
  /** The button's text. */
  verb: string;
  danger?: boolean;
  /** Closing it now would stop nothing, so its button does not say Cancel. */
  goesOn?: boolean;
  /** Gets each field's text by its name, trimmed. A string that it resolves to is shown as news. */
  onSubmit(field: (name: string) => string, form: FormData): Promise<unknown>;
}

/** A form, or with no fields a confirmation. A refusal is shown in it, and what was typed stays. */
export function FormDialog({ verb, danger, goesOn, onSubmit, children, ...dialog }: FormProps) {
  const submit = useAction((form: FormData) => onSubmit((name) => String(form.get(name) ?? "").trim(), form), {
    inline: true,
  });
  return (
    <Dialog {...dialog}>
      <form
        className="stack"
        onSubmit={(event) => {
          event.preventDefault();
          if (!submit.isPending) submit.mutate(new FormData(event.currentTarget), { onSuccess: dialog.onClose });
        }}
      >
        {children}
        {submit.error && <Problem error={submit.error} />}
        <footer>
          <Button onClick={dialog.onClose}>{goesOn ? "Close" : "Cancel"}</Button>
          <Button type="submit" look={danger ? "danger" : "primary"} busy={submit.isPending}>
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}
