/** The part of the server's log that core writes to. */
export interface Log {
  error(facts: object, message: string): void;
}
