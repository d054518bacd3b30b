import { Refusal } from "../../src/contract/errors.js";

/**
 * Whether asking again would get the same answer. It would not from a server that is away or stopping, nor after a 401,
 * since the page then gets another bearer or leaves to sign in.
 */
export const isRefused = (error: unknown) =>
  error instanceof Refusal && error.status !== 401 && (error.status < 500 || error.body.error === "file_timeout");

/** A `refetchInterval` for a query that is not polled, but must outlive a break. */
export const untilAnswered = ({ state: { error } }: { state: { error: Error | null } }) =>
  error && !isRefused(error) ? 2000 : false;

export const hasCode = (error: unknown, code: Refusal["code"]): error is Refusal =>
  error instanceof Refusal && error.code === code;

/** For a `catch`, where the catalogue's remedy is the CLI's and the page has one of its own. */
export const withRemedy = (code: Refusal["code"], remedy: string) => (error: unknown) =>
  Promise.reject(hasCode(error, code) ? new Refusal(error.status, { ...error.body, remedy }) : error);
