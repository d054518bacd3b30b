import { X } from "lucide-react";
import { useSyncExternalStore } from "react";
import { Button } from "./button.js";
import { Problem } from "./states.js";

let shown: { id: number; message: string | Error }[] = [];
let made = 0;
let onChange = () => {};

function dismiss(id: number) {
  shown = shown.filter((other) => other.id !== id);
  onChange();
}

/** News goes by itself. An error stays until it is dismissed, or pushed out by newer ones. */
export function toast(message: string | Error): void {
  const id = made++;
  shown = [...shown.slice(-2), { id, message }];
  onChange();
  if (typeof message === "string") setTimeout(() => dismiss(id), 4000);
}

function subscribe(listener: () => void) {
  onChange = listener;
  return () => {};
}

export function Toasts() {
  return (
    <section className="toasts" aria-label="Messages" aria-live="polite">
      {useSyncExternalStore(subscribe, () => shown).map(({ id, message }) => (
        <div key={id} className="card row">
          <div className="grow">{typeof message === "string" ? message : <Problem error={message} />}</div>
          <Button look="quiet" icon={X} label="Dismiss" onClick={() => dismiss(id)} />
        </div>
      ))}
    </section>
  );
}
