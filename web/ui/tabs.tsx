import { useEffect, useRef } from "react";
import { Link } from "wouter";

interface Props {
  label: string;
  /** Each tab's title, by the part of its path that follows `base`. */
  tabs: [part: string, title: string][];
  base: string;
  current: string;
}

export function Tabs({ label, tabs, base, current }: Props) {
  const bar = useRef<HTMLElement>(null);
  // On a phone the bar is wider than the window.
  useEffect(() => {
    const tab = bar.current?.children[tabs.findIndex(([part]) => part === current)];
    if (tab instanceof HTMLElement) bar.current?.scrollTo({ left: tab.offsetLeft - 100 });
  }, [current, tabs]);
  return (
    <nav className="tabs" aria-label={label} ref={bar}>
      {tabs.map(([part, title]) => (
        <Link key={part} href={part ? `${base}/${part}` : base} aria-current={part === current ? "page" : undefined}>
          {title}
        </Link>
      ))}
    </nav>
  );
}
