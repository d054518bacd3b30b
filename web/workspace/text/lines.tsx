import "./lines.css";
import type { ComponentProps, ReactNode } from "react";
import { VirtualList } from "../../ui/virtual-list.js";

export const lineHeight = 20;

interface Props extends Pick<ComponentProps<typeof VirtualList>, "label" | "count" | "ref" | "onScroll"> {
  /** The number of the first line. */
  first: number;
  /** The number of the line that is pointed out. */
  current: number;
  children(index: number): ReactNode;
}

/** Numbered lines of a log or a file, of which only those in view are drawn. */
export function Lines({ first, current, children, ...list }: Props) {
  const width = `${String(first + list.count).length}ch`;
  return (
    <VirtualList {...list} className="text-lines mono" rowHeight={lineHeight}>
      {(index) => (
        <div className="text-line" aria-current={first + index === current || undefined}>
          <i style={{ width }} data-number={first + index} />
          <span>{children(index)}</span>
        </div>
      )}
    </VirtualList>
  );
}
