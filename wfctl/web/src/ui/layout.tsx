// The parts from which every screen is put together.

import type { UseQueryResult } from "@tanstack/react-query";
import { Fragment, type ReactNode } from "react";
import { address, Link, useHere, useParams, useScreen } from "../address";
import { type Arguments, Failure } from "../api";
import { sentence } from "../format";

interface PageProps {
  title: string;
  /** The pages above it, as their names and addresses. */
  trail?: [string, string][];
  status?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, trail = [], status, actions, children }: PageProps): ReactNode {
  return (
    <>
      <title>{`${title} · Workflows`}</title>
      <div className="page-head">
        <div className="page-title">
          {trail.map(([name, to]) => (
            <Link key={to} to={to} className="crumb">
              {name}
            </Link>
          ))}
          <h1>{title}</h1>
          {status}
        </div>
        <div className="actions">{actions}</div>
      </div>
      {children}
    </>
  );
}

export function Card({
  title,
  actions,
  children,
}: {
  title?: string;
  actions?: ReactNode;
  children: ReactNode;
}): ReactNode {
  return (
    <section className="card" aria-label={title}>
      {title && (
        <div className="card-head">
          <h2>{title}</h2>
          <div className="actions">{actions}</div>
        </div>
      )}
      {children}
    </section>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export function Fault({ error }: { error: Error }): ReactNode {
  const { code, detail, hint } = error instanceof Failure ? error : ({} as Partial<Failure>);
  return (
    <div className="fault" role="alert">
      <strong>{sentence(error.message)}</strong> {code && <code>{code}</code>}
      {detail && <p>{detail}</p>}
      {hint && <p>{hint}</p>}
    </div>
  );
}

/** During an outage the last rows stay, under the shell's banner. */
export function Loaded<T>({
  query,
  children,
}: {
  query: UseQueryResult<T>;
  children: (data: T) => ReactNode;
}): ReactNode {
  const isOutage = query.error instanceof Failure && query.error.isOutage;
  if (query.error && !(isOutage && query.data !== undefined)) return <Fault error={query.error} />;
  return query.data === undefined ? (
    <p className="loading" aria-busy="true">
      Loading…
    </p>
  ) : (
    children(query.data)
  );
}

/** The first is the default. `keep` is the part of the address that all of them share. */
export function Tabs({ tabs, keep = {} }: { tabs: Record<string, ReactNode>; keep?: Arguments }): ReactNode {
  const [screen, { tab }, names] = [useScreen(), useParams(), Object.keys(tabs).filter((name) => tabs[name])];
  const shown = names.find((name) => name.toLowerCase() === tab) ?? names[0] ?? "";
  return (
    <>
      <nav className="tabs" aria-label="Views">
        {names.map((name, place) => (
          <Link
            key={name}
            to={address(screen, { ...keep, tab: place ? name.toLowerCase() : null })}
            aria-current={name === shown ? "page" : undefined}
          >
            {name}
          </Link>
        ))}
      </nav>
      <Fragment key={shown}>{tabs[shown]}</Fragment>
    </>
  );
}

export function Facts({ facts }: { facts: Record<string, ReactNode> }): ReactNode {
  return (
    <dl className="facts">
      {Object.entries(facts)
        .filter(([, value]) => value != null && value !== false && value !== "")
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** Keyset paging: `next` is where the following page begins, in the address's parameter `name`. */
export function Pager({
  name,
  next,
  label = "Older",
}: {
  name: string;
  next?: string | number | null;
  label?: string;
}): ReactNode {
  const [here, isFirst] = [useHere(), useParams()[name] === undefined];
  if (isFirst && next == null) return null;
  return (
    <div className="pager">
      {!isFirst && (
        <Link className="button" to={here({ [name]: null })}>
          First page
        </Link>
      )}
      {next != null && (
        <Link className="button" to={here({ [name]: next })}>
          {label}
        </Link>
      )}
    </div>
  );
}
