import "./header.css";
import { LogOut } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import icon from "../icon.svg";
import { useBalance, useMay, useServerInfo } from "../server/queries.js";
import { Button } from "../ui/button.js";
import { credits } from "../ui/credits.js";
import { Segments } from "../ui/field.js";
import { McpBadge } from "./mcp-badge.js";
import { applyTheme, chosenTheme } from "./theme.js";

export function Header() {
  const [path] = useLocation();
  const places = [
    { href: "/", title: "Workspaces", is: /^\/($|tree|workspaces)/ },
    { href: "/images", title: "Images", is: /^\/images/ },
    { href: "/connect", title: "Connect", is: /^\/connect/ },
    ...(useMay("external.manage") ? [{ href: "/servers", title: "Servers", is: /^\/servers/ }] : []),
    { href: "/settings", title: "Settings", is: /^\/settings/ },
  ];
  return (
    <header className="top">
      <Link href="/" className="row brand">
        <img src={icon} alt="" width={22} height={22} />
        Coppice
      </Link>
      <nav aria-label="Main">
        {places.map(({ href, title, is }) => (
          <Link key={href} href={href} aria-current={is.test(path) ? "page" : undefined}>
            {title}
          </Link>
        ))}
      </nav>
      <span className="grow" />
      <Credits />
      <McpBadge />
      <Account />
    </header>
  );
}

function Credits() {
  const { data } = useBalance();
  if (!data) return null;
  const out = !data.unlimited && data.balance_millicredits <= 0;
  return (
    <Link href="/settings/usage" className={out ? "badge bad" : "muted credits"}>
      {out && "Out of credits"}
      {!out &&
        (data.unlimited
          ? `${credits(data.used_millicredits)} credits used`
          : `${credits(data.balance_millicredits)} credits left`)}
    </Link>
  );
}

function Account() {
  const name = useServerInfo().data?.user_name;
  const [theme, setTheme] = useState(chosenTheme);
  return (
    <>
      <button type="button" className="avatar" popoverTarget="account" aria-label="Account and theme">
        {name?.[0]?.toUpperCase()}
      </button>
      <div id="account" popover="auto" className="card menu">
        <div className="stack">
          <p className="clip">
            <span className="muted">Signed in as</span> {name}
          </p>
          <Segments
            label="Theme"
            options={{ system: "System", light: "Light", dark: "Dark" }}
            value={theme}
            onChange={(chosen) => {
              applyTheme(chosen);
              setTheme(chosen);
            }}
          />
          <form method="post" action="/signout" className="stack">
            <Button type="submit" icon={LogOut}>
              Sign out
            </Button>
          </form>
        </div>
      </div>
    </>
  );
}
