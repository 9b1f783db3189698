// How single values are shown.

import type { ReactNode } from "react";
import { address, Link } from "../address";
import { absolute, count, relative, words } from "../format";

export type Tone = "good" | "bad" | "warn" | "busy" | "plain";

const TONES: Record<Exclude<Tone, "plain">, string[]> = {
  good: ["ok", "finished", "done", "resolved", "migrated", "accepted"],
  bad: ["error", "failed", "open", "aborted", "state_missing", "problem", "overdue"],
  warn: ["warning", "paused", "parked", "held", "suspended", "refused", "pause_requested", "stop_requested", "active"],
  busy: ["running", "claimed", "created", "ready", "start_requested", "resume_requested"],
};

export function toneOf(status: string): Tone {
  return (Object.entries(TONES).find(([, statuses]) => statuses.includes(status))?.[0] as Tone | undefined) ?? "plain";
}

export function Status({ of, children }: { of: string; children?: ReactNode }): ReactNode {
  return <span className={`badge ${toneOf(of)}`}>{children ?? words(of)}</span>;
}

export function None(): ReactNode {
  return <span className="muted">–</span>;
}

export function Count({ of, isCapped, to }: { of: number; isCapped?: boolean; to?: string }): ReactNode {
  if (of === 0 && !isCapped) return <span className="muted">0</span>;
  return to ? <Link to={to}>{count(of, isCapped)}</Link> : count(of, isCapped);
}

export function Time({ at, exact }: { at: string | null; exact?: boolean }): ReactNode {
  if (at === null) return <None />;
  if (Number.isNaN(Date.parse(at))) return at;
  return (
    <time dateTime={at} title={exact ? relative(at) : absolute(at)}>
      {exact ? absolute(at) : relative(at)}
    </time>
  );
}

export function Names({ of }: { of: string[] }): ReactNode {
  return (
    <span className="chips">
      {of.map((name) => (
        <span key={name} className="chip">
          {name}
        </span>
      ))}
    </span>
  );
}

export function Code({ children }: { children: ReactNode }): ReactNode {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
  return <pre tabIndex={0}>{children}</pre>;
}

/** A long text opens on request. */
export function Snippet({ text }: { text: string | null }): ReactNode {
  if (text === null || text.length <= 60) return text && <code>{text}</code>;
  return (
    <details className="snippet">
      <summary>
        <code>{text.slice(0, 48)}…</code>
      </summary>
      <code>{text}</code>
    </details>
  );
}

export function Source({
  text,
  from = 1,
  to,
  marked,
}: {
  text: string;
  from?: number;
  to?: number;
  marked?: number;
}): ReactNode {
  const lines = text
    .trimEnd()
    .split(/\r?\n/)
    .map((line, place) => ({ line, number: place + 1 }));
  return (
    <Code>
      {lines.slice(from - 1, to).map(({ line, number }) => (
        <span
          key={number}
          className={number === marked ? "line marked" : "line"}
          data-number={number}
        >{`${line}\n`}</span>
      ))}
    </Code>
  );
}

export function WorkflowLink({ name }: { name: string }): ReactNode {
  return <Link to={address("workflow", { name })}>{name}</Link>;
}

export function InstanceLink({ id, children }: { id: string | null; children: ReactNode }): ReactNode {
  return id === null ? children : <Link to={address("instance", { id })}>{children}</Link>;
}
