import { CircleAlert, Info } from "lucide-react";
import type { ReactNode } from "react";
import { Refusal } from "../../src/contract/errors.js";
import { Interrupted } from "../../src/sdk/transport.js";
import { isRefused } from "../server/refusal.js";
import type { Tone } from "./badges.js";
import { visibleLines } from "./visible.js";

export function Loading() {
  return (
    <div className="loading" role="status">
      <span className="unseen">Loading</span>
      <i />
      <i />
      <i />
    </div>
  );
}

export function Empty({ title, children, action }: { title: string; children?: ReactNode; action?: ReactNode }) {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children && <p>{children}</p>}
      {action}
    </div>
  );
}

/** Text in backticks is code, as in the catalogue's remedies. */
export function Prose({ text }: { text: string }) {
  // biome-ignore lint/suspicious/noArrayIndexKey: the parts of one text never move
  return text.split("`").map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}

export function Notice({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return (
    <div className={`notice ${tone}`}>
      <Info />
      <div className="grow">{children}</div>
    </div>
  );
}

/** A refusal with its cause, its numbers and its remedy; or any other failure. */
export function Problem({ error }: { error: Error }) {
  // The SDK's words for a break name its endpoint, which here is a stand-in.
  const message = error instanceof Interrupted ? "The server is not answering." : error.message;
  const body = error instanceof Refusal ? error.body : { error: "", detail: message, remedy: "" };
  const { error: code, detail, remedy, ...facts } = body;
  const numbers = Object.entries(facts).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  return (
    <div className="problem bad" role="alert">
      <CircleAlert />
      <div className="grow">
        {[detail, remedy].filter(Boolean).map((text) => (
          <p key={text}>
            <Prose text={visibleLines(text ?? "")} />
          </p>
        ))}
        {code && <p className="mono muted">{visibleLines([code, ...numbers].join(" · "))}</p>}
      </div>
    </div>
  );
}

/** What a view needs of a query. */
export type Answer<Data> = { data: Data | undefined; error: Error | null };

/** What was loaded stays while the server is away, which the header says. A refusal takes its place. */
export function Loaded<Data>({ query, children }: { query: Answer<Data>; children: (data: Data) => ReactNode }) {
  const { data, error } = query;
  if (error && (isRefused(error) || data === undefined)) return <Problem error={error} />;
  return data === undefined ? <Loading /> : children(data);
}
