import { useState } from "react";
import type { Usage } from "../../../src/sdk/index.js";
import { credits } from "../../ui/credits.js";
import { Table } from "../../ui/table.js";
import { dayOf, marksUpTo } from "./figures.js";

const percent = (share: number) => `${share * 100}%`;
const mostLabels = 5;

/** Laid out in percentages and with no viewBox, so that its text keeps its size at any width. */
export function Chart({ days }: Pick<Usage, "days">) {
  const [pointed, point] = useState<string>();
  const peak = days.reduce((most, day) => (day.used_millicredits > most.used_millicredits ? day : most));
  const marks = marksUpTo(peak.used_millicredits);
  const top = marks.at(-1) ?? 1;
  const slot = 1 / days.length;
  const labelEvery = Math.ceil(days.length / mostLabels);
  const read = days.find(({ date }) => date === pointed);
  const busiest = `The most was ${credits(peak.used_millicredits)}, on ${dayOf(peak.date)}`;
  return (
    <figure className="usage-chart">
      <figcaption className="muted">
        {read ? `${dayOf(read.date)}: ${credits(read.used_millicredits)} credits` : busiest}
      </figcaption>
      <svg
        role="img"
        aria-label={`Credits on each of ${days.length} days. ${busiest}.`}
        onPointerLeave={() => point("")}
      >
        {marks.map((mark) => (
          <g key={mark}>
            <line x2="100%" y1={percent(1 - mark / top)} y2={percent(1 - mark / top)} />
            <text x={-8} y={percent(1 - mark / top)} textAnchor="end" dominantBaseline="middle">
              {credits(mark)}
            </text>
          </g>
        ))}
        {days.map(({ date, used_millicredits }, index) => {
          // A day with any use at all can be told from one with none.
          const height = used_millicredits && Math.max(0.01, used_millicredits / top);
          return (
            <g key={date} className={date === pointed ? "pointed" : undefined} onPointerEnter={() => point(date)}>
              <rect className="slot" x={percent(index * slot)} width={percent(slot)} height="100%" />
              <rect
                className="bar"
                x={percent((index + 0.15) * slot)}
                y={percent(1 - height)}
                width={percent(0.7 * slot)}
                height={percent(height)}
              />
              {(days.length - 1 - index) % labelEvery === 0 && (
                <text x={percent((index + 0.5) * slot)} y="100%" dy={18} textAnchor="middle">
                  {dayOf(date)}
                </text>
              )}
            </g>
          );
        })}
      </svg>
      <details>
        <summary className="muted">As a table</summary>
        <Table
          label="Credits by day"
          rows={days.filter((day) => day.used_millicredits).reverse()}
          keyOf={({ date }) => date}
          columns={[
            { title: "Day", cell: ({ date }) => date },
            { title: "Credits", className: "end", cell: (day) => credits(day.used_millicredits) },
          ]}
        />
      </details>
    </figure>
  );
}
