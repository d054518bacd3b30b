import "@xterm/xterm/css/xterm.css";
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { cache } from "../../server/cache.js";
import { Button } from "../../ui/button.js";
import { Notice } from "../../ui/states.js";
import { followTheme } from "./colours.js";
import { openUnderPolicy } from "./under-policy.js";
import { type Link, wire } from "./wire.js";

const font = { fontFamily: '"JetBrains Mono", ui-monospace, monospace', fontSize: 12.5, lineHeight: 1.15 };

/** xterm measures its cells once, in whatever font is there by then. */
export const fontLoaded = () => document.fonts.load(`${font.fontSize}px ${font.fontFamily}`).catch(() => {});

interface Props {
  workspace: string;
  id: string;
  /** The server no longer has the shell. What it printed stays in view. */
  gone: boolean;
  takesFocus: boolean;
  /** F6 was pressed. Programs need Tab and Escape for themselves. */
  onLeave(): void;
}

export function Screen({ workspace, id, gone, takesFocus, onLeave }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const [terminal, setTerminal] = useState<Terminal>();
  const [link, setLink] = useState<Link>("connecting");
  const leave = useEffectEvent(onLeave);
  const isGone = useEffectEvent(() => gone);

  useEffect(() => {
    const parent = element.current as HTMLElement;
    const made = new Terminal({ ...font, scrollback: 10_000, minimumContrastRatio: 4.5 });
    const fit = new FitAddon();
    made.loadAddon(fit);
    made.attachCustomKeyEventHandler((event) => {
      if (event.key !== "F6" || event.shiftKey) return true;
      event.preventDefault();
      // xterm ignores composed text for as long as it takes a key to be down.
      if (event.type === "keyup") leave();
      return false;
    });
    const unfollow = followTheme(made, parent);
    openUnderPolicy(made, parent);
    made.textarea?.setAttribute("aria-label", "Terminal input. F6 leaves it.");
    fit.fit();
    const sizes = new ResizeObserver(() => fit.fit());
    sizes.observe(parent);
    setTerminal(made);
    return () => {
      sizes.disconnect();
      unfollow();
      made.dispose();
    };
  }, []);

  const taken = link === "taken";
  useEffect(() => {
    if (!terminal || taken) return;
    function onLink(link: Link) {
      setLink(link);
      if (link === "ended") void cache.invalidateQueries({ queryKey: ["terminals"] });
    }
    return wire(terminal, { workspace, id, isGone, onLink });
  }, [terminal, taken, workspace, id]);

  useEffect(() => {
    if (takesFocus) terminal?.focus();
  }, [terminal, takesFocus]);

  function takeBack() {
    setLink("connecting");
    terminal?.focus();
  }
  return (
    <>
      <div className="screen" data-link={link} ref={element} />
      <div role="status">
        {!gone && link === "lost" && <Notice tone="warn">The connection broke. Reconnecting…</Notice>}
        {!gone && taken && (
          <Notice tone="info">
            <div className="row wrap">
              <p className="grow">This terminal has moved to another window.</p>
              <Button onClick={takeBack}>Use it here</Button>
            </div>
          </Notice>
        )}
      </div>
    </>
  );
}
