import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.js";
import { Snippet } from "../ui/copy.js";
import { Dialog } from "../ui/dialog.js";
import { Prose } from "../ui/states.js";

export interface Token {
  title: string;
  what: string;
  text: string;
  /** How it is used. */
  advice: string;
}

/** A dialog for a token that the server keeps only as a hash. The view renders `shown`, once its form has closed. */
export function useShownOnce(): { shown: ReactNode; show(token: Token): void } {
  const [token, show] = useState<Token>();
  const close = () => show(undefined);
  const shown = token && (
    <Dialog title={token.title} onClose={close}>
      <p>Copy it now: it is shown only this once.</p>
      <Snippet text={token.text} what={token.what} />
      <p className="muted">
        <Prose text={token.advice} />
      </p>
      <footer>
        <Button look="primary" onClick={close}>
          Done
        </Button>
      </footer>
    </Dialog>
  );
  return { shown, show };
}
