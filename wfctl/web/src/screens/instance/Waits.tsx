// Why an instance waits.

import { Clock, GitFork, type LucideIcon, Pause, TriangleAlert, UserRound, Zap } from "lucide-react";
import type { ReactNode } from "react";
import { address, Link } from "../../address";
import { useRow, useRows } from "../../api";
import { type Chart, eventsOf } from "../../chart/chart";
import { plural, sentence, words } from "../../format";
import { useMay } from "../../rights";
import { Action } from "../../ui/Action";
import { Card, Empty, Loaded } from "../../ui/layout";
import { Status, Time } from "../../ui/values";
import { sending } from "./Controls";
import type { InstanceRow } from "./types";

interface Reasons {
  entries: {
    id: string;
    kind: string;
    event: string | null;
    state: string | null;
    status: string;
    timer: string | null;
    attempts: number;
    due_at: string;
    run_at: string | null;
  }[];
  tasks: {
    id: string;
    queue: string;
    title: string | null;
    status: string;
    assignee: string | null;
    candidates: string[] | null;
    worker: string | null;
    attempt: number;
    lease_until: string | null;
    due_at: string | null;
  }[];
  children: { workflow: string; instances: number }[];
  problems: { id: string; kind: string; state: string | null; message: string }[];
}

const MOST_EXPLAINED = 20;

function Reason({
  Icon,
  title,
  end,
  children,
}: {
  Icon: LucideIcon;
  title: ReactNode;
  end?: ReactNode;
  children?: ReactNode;
}): ReactNode {
  return (
    <li>
      <Icon size={15} />
      <div>
        <div>{title}</div>
        <small>{children}</small>
      </div>
      <div className="actions">{end}</div>
    </li>
  );
}

function AwaitedEvent({ instance, chart, event }: { instance: InstanceRow; chart: Chart; event: string }): ReactNode {
  const { workflow, key, seq, status } = instance;
  const isGuarded = chart.transitions.some(
    (it) => it.guard !== null && it.events.some((name) => name.startsWith(event)),
  );
  const explained = useRows<{ target: string | null; guard: string | null; passed: boolean }>(
    "explain",
    { workflow, key, event, seq },
    { live: isGuarded, smooth: true },
  );
  const open = explained.data?.find((it) => it.passed);
  const maySend = useMay()("send", workflow) && status === "running";
  return (
    <Reason
      Icon={Zap}
      title={
        <>
          Event <strong>{event}</strong>
        </>
      }
      end={
        <>
          {explained.data && !open && <Status of="refused" />}
          {maySend && <Action label="Send" {...sending(instance, chart, event)} />}
        </>
      }
    >
      {explained.error && `Without a payload its guard fails: ${explained.error.message}`}
      {open
        ? open.target
          ? `Leads to ${open.target}`
          : "Runs actions"
        : explained.data?.map((it) => (
            <div key={`${it.guard} ${it.target}`}>
              Needs <code>{it.guard}</code>
            </div>
          ))}
    </Reason>
  );
}

function whoMayDo({ status, worker, assignee, candidates, queue }: Reasons["tasks"][number]): string {
  if (status === "claimed") return `Claimed by ${worker}`;
  return assignee
    ? `Assigned to ${assignee}`
    : candidates
      ? `For ${candidates.slice(0, 8).join(", ")}`
      : `For any worker of ${queue}`;
}

export function Waits({ instance, chart }: { instance: InstanceRow; chart?: Chart }): ReactNode {
  const { id, workflow, key, status, seq } = instance;
  const reasons = useRow<Reasons>("waits", { id, workflow, key, seq }, { live: true, smooth: true });
  const events =
    chart && status !== "completed" ? eventsOf(chart, instance.active_states).slice(0, MOST_EXPLAINED) : [];
  const list = (found: Reasons): ReactNode[] =>
    [
      status === "paused" && (
        <Reason key="paused" Icon={Pause} title="It is paused">
          Nothing below happens until it is resumed.
        </Reason>
      ),
      status === "registered" && <Reason key="registered" Icon={Pause} title="It has not been started" />,
      ...found.problems.map((it) => (
        <Reason
          key={`problem ${it.id}`}
          Icon={TriangleAlert}
          title={
            <Link to={address("problem", { id: it.id })}>
              Problem {it.id}
              {it.state && ` in ${it.state}`}
            </Link>
          }
          end={<Status of="problem">{words(it.kind)}</Status>}
        >
          {it.message.slice(0, 300)}
        </Reason>
      )),
      ...found.tasks.map((it) => (
        <Reason
          key={`task ${it.id}`}
          Icon={UserRound}
          title={
            <>
              Task <strong>{it.title ?? it.queue}</strong>
            </>
          }
          end={<Status of={it.status} />}
        >
          {whoMayDo(it)}
          {it.attempt > 1 && `, attempt ${it.attempt}`}
          {it.lease_until && (
            <>
              , lease ends <Time at={it.lease_until} />
            </>
          )}
          {it.due_at && (
            <>
              , due <Time at={it.due_at} />
            </>
          )}
        </Reason>
      )),
      ...found.children.map((it) => (
        <Reason
          key={`children ${it.workflow}`}
          Icon={GitFork}
          title={
            <Link to={address("instance", { id, tab: "checklist" })}>
              {plural(it.instances, "running instance")} of {it.workflow}
            </Link>
          }
        />
      )),
      ...found.entries.map((it) => (
        <Reason
          key={`entry ${it.id}`}
          Icon={Clock}
          title={
            <>
              {sentence(words(it.kind))} <strong>{it.event?.startsWith("wf.") ? "" : it.event}</strong>
              {it.state && ` in ${it.state}`}
            </>
          }
          end={it.status === "scheduled" ? <Time at={it.run_at} /> : <Status of={it.status} />}
        >
          Due <Time at={it.due_at} exact />
          {it.attempts > 0 && `, after ${plural(it.attempts, "failed attempt")}`}
        </Reason>
      )),
      ...events.map(
        (event) => chart && <AwaitedEvent key={`event ${event}`} instance={instance} chart={chart} event={event} />,
      ),
    ].filter(Boolean);
  if (status === "completed" && (!reasons.data || list(reasons.data).length === 0)) return null;
  const nothing = <Empty title="No event, timer or work can move it">Move it to another state, or stop it.</Empty>;
  return (
    <Card title={status === "completed" ? "Still under way" : "Why it waits"}>
      <Loaded query={reasons}>
        {(found) => (found && list(found).length > 0 ? <ul className="reasons">{list(found)}</ul> : nothing)}
      </Loaded>
    </Card>
  );
}
