import { InvalidArgumentError, Option } from "commander";
import {
  creditRange,
  describeRange,
  eachLimit,
  limitNames,
  parseAmount,
  planTerms,
  type Range,
} from "../../contract/plan-terms.js";
import { count } from "../../contract/wording.js";
import type { LimitsChange } from "../../sdk/index.js";
import { wholeNumber } from "../arguments.js";
import { Subcommand } from "../command.js";
import type { Context } from "../context.js";
import { Failure } from "../failure.js";
import { credits, creditsLeft, describeEstop, limitRows } from "../plan-text.js";
import { table } from "../text.js";

export function planCommands(context: Context): Subcommand[] {
  const credits = new Subcommand("credits", {
    summary: "Show and grant credits",
    details: "One credit is one workspace running for one minute.",
    examples: ["coppice credits usage", "coppice credits grant NAME 600"],
  });
  return [credits.addCommand(usage(context), { isDefault: true }).addCommand(grant(context)), estop(context)];
}

/** Those under `coppice user`. */
export function userPlanCommands(context: Context): Subcommand[] {
  return [limits(context)];
}

function amountOr<Word extends string>(range: Range, ...words: Word[]) {
  return (text: string) => {
    const value = words.find((word) => word === text) ?? parseAmount(text, range);
    if (value !== undefined) return value;
    throw new InvalidArgumentError(`Give ${describeRange(range)}, or ${words.join(" or ")}.`);
  };
}

/** The routes that name an account are for administrators, so one's own is asked for without its name. */
async function unlessOwn(client: Context["client"], user: string | undefined): Promise<string | undefined> {
  if (user === undefined) return undefined;
  const { name, user_id } = await client.plans.get();
  return [name.toLowerCase(), user_id].includes(user.toLowerCase()) ? undefined : user;
}

function limits({ client, output }: Context) {
  const command = new Subcommand("limits", {
    summary: "Show or change an account's limits",
    details: "Each takes an amount, `unlimited`, or `default` for the server's. Anyone may see their own.",
    examples: ["coppice user limits", "coppice user limits NAME --running 4 --memory 2G --cpus 1.5 --disk 20G"],
  }).argument("[name]", "the account (default: yours)");
  for (const term of Object.values(planTerms)) {
    const flags = `--${term.word} <${term.kind === "size" ? "size" : "n"}>`;
    command.option(flags, `the most ${term.about}`, amountOr(term, "unlimited", "default"));
  }
  return command.action(async (name: string | undefined, options: Record<string, LimitsChange["cpus"]>) => {
    const change = eachLimit((limit) => options[planTerms[limit].word]);
    const changes = limitNames.some((limit) => change[limit] !== undefined);
    if (changes && name === undefined)
      throw new Failure("invalid_usage", "No account is named.", "Name the one to change: `coppice user list`.");
    const plan = await (changes && name !== undefined
      ? client.plans.setLimits(name, change)
      : client.plans.get(await unlessOwn(client, name)));
    const rows = limitRows(plan).map(({ word, limit, used = "-", from }) => [word, limit, used, from]);
    output.result(plan, table([["LIMIT", "MOST", "IN USE", "FROM"], ...rows]));
    output.note(`Credits of ${plan.name}: ${creditsLeft(plan.balance)}.`);
  });
}

function grant({ client, output }: Context) {
  return new Subcommand("grant", {
    summary: "Give an account credits",
    details: "For administrators. An account with no cap gets one, and `unlimited` lifts it again.",
    examples: ["coppice credits grant NAME 600 --note 'March'", "coppice credits grant NAME unlimited"],
  })
    .argument("<name>", "the account")
    .argument("<credits>", "how many, to a thousandth; or `unlimited`", amountOr(creditRange, "unlimited"))
    .option("--take", "take that many back")
    .option("--note <text>", "kept in the ledger")
    .action(async (name: string, amount: number | "unlimited", { take, note }: { take?: boolean; note?: string }) => {
      if (take && amount === "unlimited") throw new Failure("invalid_usage", "--take needs a number of credits.");
      const granted = await client.plans.grant(name, take ? -amount : amount, note);
      output.result(granted, `Credits of ${granted.name}: ${creditsLeft(granted.balance)}.`);
    });
}

function usage({ client, output }: Context) {
  return new Subcommand("usage", {
    summary: "Show the credits used, by day and by workspace, and the grants",
    examples: ["coppice credits usage", "coppice credits usage NAME --days 7"],
  })
    .argument("[name]", "another account, for administrators (default: yours)")
    .option("--days <n>", "how many days, in UTC (default: 30)", wholeNumber(1, 366))
    .action(async (user: string | undefined, { days }: { days?: number }) => {
      const usage = await client.plans.usage({ user: await unlessOwn(client, user), days });
      const section = (heading: string[], rows: string[][]) => (rows.length ? [table([heading, ...rows])] : []);
      const sections = [
        `Credits of ${usage.name}: ${credits(usage.balance.used_millicredits)} used in all, ${creditsLeft(usage.balance)}.`,
        ...section(
          ["DAY", "CREDITS"],
          usage.days.filter((day) => day.used_millicredits).map((day) => [day.date, credits(day.used_millicredits)]),
        ),
        ...section(
          ["WORKSPACE", "CREDITS"],
          usage.workspaces.map(({ workspace, deleted, used_millicredits }) => [
            workspace.name + (deleted ? " (deleted)" : ""),
            credits(used_millicredits),
          ]),
        ),
        ...section(
          ["GRANTED", "CREDITS", "NOTE"],
          usage.grants.map(({ at_ms, millicredits, note }) => [
            new Date(at_ms).toISOString().slice(0, 10),
            millicredits === null ? "unlimited" : credits(millicredits),
            note ?? "",
          ]),
        ),
      ];
      output.result(usage, sections.join("\n\n"));
    });
}

function estop({ client, output, progress }: Context) {
  return new Subcommand("estop", {
    summary: "Pause every workspace, and let none start",
    details: "For administrators. It holds across restarts, until it is lifted. Files are kept, and can be read.",
    examples: ["coppice estop --reason 'a key has leaked'", "coppice estop --lift"],
  })
    .option("--reason <text>", "shown in each refusal")
    .addOption(new Option("--lift", "let workspaces start again").conflicts(["reason", "status"]))
    .addOption(new Option("--status", "only say whether it is engaged").conflicts("reason"))
    .action(async ({ reason, lift, status }: { reason?: string; lift?: boolean; status?: boolean }) => {
      if (lift) return output.result(await client.plans.liftEstop(), "Lifted. Each workspace wakes at its next use.");
      if (status) {
        const state = await client.plans.estop();
        return output.result(state, `The emergency stop is ${describeEstop(state)}.`);
      }
      const state = await progress.during("Pausing every workspace", () => client.plans.engageEstop(reason));
      output.result(state, `Paused ${count(state.paused, "workspace")}. None starts until \`coppice estop --lift\`.`);
    });
}
