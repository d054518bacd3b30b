import { textStart } from "../../contract/cut.js";
import { workspaceMeta } from "../../contract/gateway-terms.js";
import { withoutSecrets } from "../../contract/hidden-values.js";
import { shellWords } from "../../contract/wording.js";
import { tokenNames } from "../../core/accounts/actions.js";
import type { Principal } from "../../core/accounts/principal.js";
import type { Bus } from "../../core/bus.js";
import { newId } from "../../core/ids.js";
import type { Caller } from "../../mcp/caller.js";

const longest = 200;
/** More than is shown, so that a password which the cut would split is still recognised. */
const examined = 1000;
const endings = { Finished: "finished", Failed: "failed", Cancelled: "cancelled" } as const;

/** Tells those who follow a workspace of the principal's calls on it. */
export function announcer(bus: Bus, principal: Principal, label?: string | null): NonNullable<Caller["announce"]> {
  const by = label?.trim() || (principal.via === "page" ? "dashboard" : tokenNames[principal.via]);
  return ({ name, arguments: given = {}, _meta }, isOurs) => {
    const own: Record<string, unknown> = isOurs ? { ...given } : {};
    // A token for one workspace must not write in the feed of another.
    const workspace = principal.workspaceId ?? own.environment ?? _meta?.[workspaceMeta];
    if (typeof workspace !== "string") return undefined;
    const call = { call_id: newId("call"), tool: textStart(name, longest), subject: subjectOf(own), by };
    return (progress, end) => {
      const event = { ...call, ...progress, ended: end && endings[end], timestamp: new Date().toISOString() };
      bus.publish("account.call", principal.accountId, { workspace, event });
    };
  };
}

/** Never a file's content, an input or a variable. */
function subjectOf({ argv, path, name, port }: Record<string, unknown>): string | undefined {
  const words = Array.isArray(argv) ? argv.slice(0, 32) : [path ?? name ?? port];
  const shown = withoutSecrets(
    words.flatMap((word) => (/^(string|number)$/.test(typeof word) ? textStart(String(word), examined) : [])),
  );
  return textStart(Array.isArray(argv) ? shellWords(shown) : shown.join(), longest) || undefined;
}
