import { Archive, ArchiveRestore, GitFork, type LucideIcon, Pause } from "lucide-react";
import { useState } from "react";
import type { WorkspaceSummary } from "../../src/sdk/index.js";
import { useAction } from "../server/action.js";
import { Button } from "../ui/button.js";
import { type Named, nameOf, pauseEach, unarchiveEach } from "./changes.js";
import { ArchiveDialog, ForkDialog } from "./dialogs.js";

type Target = Pick<WorkspaceSummary, "id" | "name" | "state">;

/**
 * Gives the buttons for any workspaces, and the dialog that they open. The dialog is drawn apart from them, so that it
 * stays when a row leaves a list that is live.
 */
export function useWorkspaceActions() {
  const [asked, ask] = useState<{ Dialog: typeof ArchiveDialog; targets: Named[] }>();
  const pause = useAction(pauseEach);
  const unarchive = useAction(unarchiveEach);

  function buttons(targets: Target[], compact = false) {
    const live = targets.filter(({ state }) => state !== "archived");
    const running = targets.filter(({ state }) => state === "running");
    const archived = targets.filter(({ state }) => state === "archived");
    const isBusy = (action: typeof pause) =>
      action.isPending && action.variables.some((one) => targets.some(({ id }) => id === one.id));
    const button = (verb: string, icon: LucideIcon, of: Target[], onClick: () => void, busy?: boolean) => {
      if (of.length === 0) return null;
      if (compact) return <Button look="quiet" label={`${verb} ${nameOf(of)}`} {...{ icon, onClick, busy }} />;
      return <Button {...{ icon, onClick, busy }}>{verb}</Button>;
    };
    return (
      <>
        {button("Pause", Pause, running, () => pause.mutate(running), isBusy(pause))}
        {button("Fork", GitFork, live, () => ask({ Dialog: ForkDialog, targets: live }))}
        {button("Archive", Archive, live, () => ask({ Dialog: ArchiveDialog, targets: live }))}
        {button("Unarchive", ArchiveRestore, archived, () => unarchive.mutate(archived), isBusy(unarchive))}
      </>
    );
  }
  return { buttons, dialog: asked && <asked.Dialog targets={asked.targets} onClose={() => ask(undefined)} /> };
}
