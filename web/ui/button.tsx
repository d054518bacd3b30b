import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps } from "react";

interface Props extends ComponentProps<"button"> {
  look?: "primary" | "danger" | "quiet" | undefined;
  icon?: LucideIcon | undefined;
  /** Names a button that shows only its icon. */
  label?: string;
  /** It ignores presses, but keeps the keyboard's focus, which `disabled` would drop. */
  busy?: boolean | undefined;
}

export function Button({ look, icon: Icon, label, busy, children, onClick, ...rest }: Props) {
  return (
    <button
      type="button"
      className={["button", look, !children && "icon"].filter(Boolean).join(" ")}
      aria-label={label}
      aria-disabled={busy || undefined}
      title={label}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}
