import { type ReactNode, useState } from "react";

/** The one dialog that a view has open. The view renders `dialog`. */
export function useDialog() {
  const [dialog, open] = useState<ReactNode>();
  return { dialog, open, close: () => open(undefined) };
}
