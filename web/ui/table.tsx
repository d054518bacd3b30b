import type { ReactNode } from "react";

export interface Column<Row> {
  title: string;
  cell(row: Row): ReactNode;
  /** `end` aligns figures and buttons to the right. */
  className?: "end" | "not-on-phone" | "end not-on-phone";
  /** The title is for screen readers alone. */
  untitled?: boolean;
}

/** For a list that is short, or paged. */
export function Table<Row>(props: { label: string; rows: Row[]; keyOf(row: Row): string; columns: Column<Row>[] }) {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="table-scroll" tabIndex={0}>
      <table className="table" aria-label={props.label}>
        <thead>
          <tr>
            {props.columns.map(({ title, className, untitled }) => (
              <th key={title} className={className}>
                <span className={untitled ? "unseen" : undefined}>{title}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {props.rows.map((row) => (
            <tr key={props.keyOf(row)}>
              {props.columns.map(({ title, className, cell }) => (
                <td key={title} className={className}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
