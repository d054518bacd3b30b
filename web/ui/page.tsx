import { type ReactNode, useEffect } from "react";

interface Props {
  title: string;
  /** Takes the place of the plain title. */
  heading?: ReactNode;
  actions?: ReactNode;
  wide?: boolean;
  children: ReactNode;
}

export function Page({ title, heading, actions, wide, children }: Props) {
  useEffect(() => {
    document.title = `${title} · Coppice`;
  }, [title]);
  return (
    <div className={wide ? "page wide" : "page"}>
      <div className="row wrap page-top">
        {heading ?? <h1>{title}</h1>}
        <span className="grow" />
        {actions && <div className="row wrap">{actions}</div>}
      </div>
      {children}
    </div>
  );
}

/** A titled part of a page. */
export function Card(props: { title: string; about?: ReactNode; actions?: ReactNode; children: ReactNode }) {
  return (
    <section className="card" aria-label={props.title}>
      <header>
        <div className="grow">
          <h2>{props.title}</h2>
          {props.about && <p className="muted">{props.about}</p>}
        </div>
        {props.actions}
      </header>
      {props.children}
    </section>
  );
}
