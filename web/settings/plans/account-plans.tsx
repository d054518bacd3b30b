import { Coins, Pencil } from "lucide-react";
import { useServerInfo } from "../../server/queries.js";
import { useUsers } from "../../server/users.js";
import { Button } from "../../ui/button.js";
import { Choice } from "../../ui/choice.js";
import { Problem } from "../../ui/states.js";
import { useUrlState } from "../../ui/url-state.js";
import { useDialog } from "../../ui/use-dialog.js";
import { LimitsCard } from "./limits-card.js";
import { GrantDialog, LimitsDialog } from "./plan-dialogs.js";
import { AccountUsage, usePlan } from "./usage.js";

/** Any account's limits and credits, for an administrator to change. */
export function AccountPlans() {
  const [account, choose] = useUrlState("account", useServerInfo().data?.user_name);
  const users = useUsers().data ?? [];
  const query = usePlan(account);
  const plan = query.data;
  const { dialog, open, close } = useDialog();
  return (
    <>
      <div className="row wrap usage-account">
        <Choice
          label="Account"
          options={users.map(({ name }) => [name, name])}
          value={plan?.name ?? account}
          onChange={({ target }) => choose(target.value)}
        />
        {plan && (
          <div className="row">
            <Button icon={Pencil} onClick={() => open(<LimitsDialog plan={plan} onClose={close} />)}>
              Change limits
            </Button>
            <Button look="primary" icon={Coins} onClick={() => open(<GrantDialog plan={plan} onClose={close} />)}>
              Grant credits
            </Button>
          </div>
        )}
      </div>
      {query.error && !plan ? (
        <Problem error={query.error} />
      ) : (
        <AccountUsage key={account} user={account} limits={<LimitsCard query={query} />} />
      )}
      {dialog}
    </>
  );
}
