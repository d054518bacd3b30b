import { useVirtualizer, type Virtualizer } from "@tanstack/react-virtual";
import { type ReactNode, type Ref, type UIEventHandler, useImperativeHandle, useRef } from "react";

interface Props {
  label: string;
  count: number;
  rowHeight: number;
  keyOf?: (index: number) => string;
  className?: string;
  ref?: Ref<Virtualizer<HTMLDivElement, Element>>;
  onScroll?: UIEventHandler<HTMLDivElement>;
  children(index: number): ReactNode;
}

/** Draws only the rows that are in view. Its parent is a column of a known height, such as `fill`. */
export function VirtualList({ label, count, rowHeight, keyOf, className = "", ref, onScroll, children }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const rows = useVirtualizer({
    count,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    overscan: 8,
  });
  useImperativeHandle(ref, () => rows);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className={`virtual ${className}`} ref={scroller} tabIndex={0} onScroll={onScroll}>
      <ul aria-label={label} style={{ height: rows.getTotalSize() }}>
        {rows.getVirtualItems().map(({ index, start }) => (
          <li
            key={keyOf?.(index) ?? index}
            aria-setsize={count}
            aria-posinset={index + 1}
            style={{ height: rowHeight, transform: `translateY(${start}px)` }}
          >
            {children(index)}
          </li>
        ))}
      </ul>
    </div>
  );
}
