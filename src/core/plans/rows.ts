/** An account with no row has the server's defaults. */
export interface PlanRow {
  account_id: string;
  /** JSON: the limits that are its own, with null for none. */
  limits: string;
  has_grants: 0 | 1;
  /** Once it has grants: the millicredits of use, over all time, at which it runs out. Null for no cap. */
  credit_ceiling: number | null;
  disk_used_bytes: number;
}

interface CreditGrantRow {
  id: string;
  account_id: string;
  at_ms: number;
  /** Null where the cap was lifted. */
  millicredits: number | null;
  note: string | null;
}

export interface PlanTables {
  plans: PlanRow;
  credit_grants: CreditGrantRow;
}
