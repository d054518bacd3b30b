import { useState } from "react";
import {
  creditRange,
  describeAmount,
  describeRange,
  eachLimit,
  type LimitName,
  limitNames,
  parseAmount,
  planTerms,
} from "../../../src/contract/plan-terms.js";
import type { Plan } from "../../../src/sdk/index.js";
import { client } from "../../server/client.js";
import { credits } from "../../ui/credits.js";
import { FormDialog } from "../../ui/dialog.js";
import { Field, Segments } from "../../ui/field.js";
import { limitTitles } from "./limits-card.js";

interface Props {
  plan: Plan;
  onClose(): void;
}

export function LimitsDialog({ plan: { name, limits, own }, onClose }: Props) {
  const before = eachLimit((limit) => (own.includes(limit) ? describeAmount(limit, limits[limit]) : ""));
  async function save(field: (name: string) => string) {
    // A size is shown rounded, so one that was left alone is not sent back.
    const change = eachLimit((limit) => (field(limit) === before[limit] ? undefined : limitIn(limit, field(limit))));
    await client.plans.setLimits(name, change);
    return `Saved the limits of ${name}.`;
  }
  return (
    <FormDialog title={`Limits of ${name}`} verb="Save" onClose={onClose} onSubmit={save}>
      <p className="muted">
        Each takes an amount, such as <code>4</code> or <code>20G</code>, or <code>unlimited</code>. An empty one is the
        server's default. A change holds at once.
      </p>
      <div className="usage-fields">
        {limitNames.map((limit) => (
          <Field
            key={limit}
            label={limitTitles[limit]}
            name={limit}
            defaultValue={before[limit]}
            placeholder={own.includes(limit) ? "default" : `default: ${describeAmount(limit, limits[limit])}`}
          />
        ))}
      </div>
    </FormDialog>
  );
}

function limitIn(limit: LimitName, text: string): number | "default" | "unlimited" {
  const word = text.toLowerCase() || "default";
  const value = word === "default" || word === "unlimited" ? word : parseAmount(text, planTerms[limit]);
  if (value !== undefined) return value;
  throw new Error(`${limitTitles[limit]}: give ${describeRange(planTerms[limit])}, or \`unlimited\`.`);
}

export function GrantDialog({ plan: { name, balance }, onClose }: Props) {
  const verbs = { give: "Grant", take: "Take back", lift: "Lift the cap" };
  const [way, setWay] = useState<keyof typeof verbs>("give");
  async function grant(field: (name: string) => string) {
    const amount = way === "lift" ? "unlimited" : Number(field("credits")) * (way === "take" ? -1 : 1);
    const after = (await client.plans.grant(name, amount, field("note") || undefined)).balance;
    return `${name} has ${after.unlimited ? "no cap" : `${credits(after.balance_millicredits)} credits left`}.`;
  }
  return (
    <FormDialog
      title={`Credits of ${name}`}
      verb={verbs[way]}
      danger={way === "take"}
      onClose={onClose}
      onSubmit={grant}
    >
      <p className="muted">
        {balance.unlimited
          ? "The account has no cap, and a grant gives it one."
          : `The account has ${credits(balance.balance_millicredits)} left.`}{" "}
        When its credits run out, its workspaces are paused.
      </p>
      {!balance.unlimited && (
        <div>
          <Segments<typeof way> label="Change" options={verbs} value={way} onChange={setWay} />
        </div>
      )}
      {way !== "lift" && (
        <Field label="Credits" name="credits" type="number" required min={0} max={creditRange.most} step={0.001} />
      )}
      <Field label="Note" name="note" maxLength={200} hint="Optional. The account sees it." />
    </FormDialog>
  );
}
