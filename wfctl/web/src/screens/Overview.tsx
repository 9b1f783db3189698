import type { ReactNode } from "react";
import { address, Link } from "../address";
import { useRows } from "../api";
import { count, sentence, words } from "../format";
import { Card, Empty, Loaded, Page } from "../ui/layout";
import { Table } from "../ui/Table";
import { Count, Status, Time, toneOf, WorkflowLink } from "../ui/values";

interface Summary {
  name: string;
  version: number;
  running: number;
  paused: number;
  is_capped: boolean;
  problems: number;
  started: number;
  finished: number;
  failed: number;
  is_busy: boolean;
  starts_by_age: Partial<Record<string, number>>;
}

interface Work {
  workflow: string;
  key: string | null;
  state: string | null;
  kind: string;
  pid: number;
  started_at: string;
  blocked_by: number[];
}

const MOST_PROBLEMS_COUNTED = 1000;
/** wf_health says this on each of its rows. */
const SCOPE = / This covers only what you may read.*/;

function Starts({ byAge }: { byAge: Summary["starts_by_age"] }): ReactNode {
  const bars = Array.from({ length: 12 }, (_, age) => ({ age, starts: byAge[age] ?? 0 })).reverse();
  const most = Math.max(1, ...bars.map((it) => it.starts));
  return (
    <span
      className="bars"
      role="img"
      aria-label={`Starts in each five minutes: ${bars.map((it) => it.starts).join(", ")}`}
    >
      {bars.map(({ age, starts }) => (
        <i key={age} className={starts ? "busy" : undefined} style={{ height: 2 + (16 * starts) / most }} />
      ))}
    </span>
  );
}

function Totals({ summaries }: { summaries: Summary[] }): ReactNode {
  const total = (field: "running" | "paused" | "problems" | "started", isCapped: (it: Summary) => boolean): string =>
    count(
      summaries.reduce((sum, it) => sum + it[field], 0),
      summaries.some(isCapped),
    );
  const problems = total("problems", (it) => it.problems >= MOST_PROBLEMS_COUNTED);
  return (
    <div className="tiles">
      <div className="card">
        <small>Running</small>
        {total("running", (it) => it.is_capped)}
      </div>
      <div className="card">
        <small>Paused</small>
        {total("paused", (it) => it.is_capped)}
      </div>
      <div className="card">
        <small>Started in the last hour</small>
        {total("started", (it) => it.is_busy)}
      </div>
      <Link className={problems === "0" ? "card" : "card bad"} to={address("problems")}>
        <small>Open problems</small>
        {problems}
      </Link>
    </div>
  );
}

function Workflows({ summaries }: { summaries: Summary[] }): ReactNode {
  const list = (it: Summary, status?: string): string => address("instances", { workflow: it.name, status });
  return (
    <Table
      rows={summaries}
      empty={
        <Empty title="No workflows to show">
          Define one with <code>wf_define</code>, or ask an owner for the privilege <code>read</code>.
        </Empty>
      }
      columns={{
        Workflow: (it) => (
          <>
            <strong>
              <WorkflowLink name={it.name} />
            </strong>{" "}
            <small>v{it.version}</small>
          </>
        ),
        "#Running": (it) => <Count of={it.running} isCapped={it.is_capped} to={list(it, "running")} />,
        "#Paused": (it) => <Count of={it.paused} isCapped={it.is_capped} to={list(it, "paused")} />,
        "#Problems": (it) =>
          it.problems ? (
            <Link to={address("problems", { workflow: it.name })}>
              <Status of="problem">{count(it.problems, it.problems >= MOST_PROBLEMS_COUNTED)}</Status>
            </Link>
          ) : (
            <Count of={0} />
          ),
        "#Last hour": (it) => <Starts byAge={it.starts_by_age} />,
        "#Started": (it) => <Count of={it.started} isCapped={it.is_busy} to={list(it)} />,
        "#Of those, finished": (it) => <Count of={it.finished} isCapped={it.is_busy} to={list(it, "finished")} />,
        "#Failed": (it) => <Count of={it.failed} isCapped={it.is_busy} to={list(it, "failed")} />,
      }}
    />
  );
}

export function Overview(): ReactNode {
  const summaries = useRows<Summary>("workflow_summaries", {}, { live: true });
  const health = useRows<{ item: string; status: string; detail: string }>("health", {}, { live: true });
  const running = useRows<Work>("running", {}, { live: true });
  return (
    <Page title="Overview">
      {summaries.data && <Totals summaries={summaries.data} />}
      <Card title="Workflows">
        <Loaded query={summaries}>{(rows) => <Workflows summaries={rows} />}</Loaded>
      </Card>
      <div className="split">
        <Card
          title="Health"
          actions={health.data?.some((it) => SCOPE.test(it.detail)) && <small>Of what you may read</small>}
        >
          <Loaded query={health}>
            {(rows) => (
              <ul className="health">
                {rows.map((it) => (
                  <li key={it.item}>
                    <span className={`light ${toneOf(it.status)}`} role="img" aria-label={it.status} />
                    <span>{sentence(it.item)}</span>
                    <span className={it.status === "ok" ? "muted" : undefined}>{it.detail.replace(SCOPE, "")}</span>
                  </li>
                ))}
              </ul>
            )}
          </Loaded>
        </Card>
        <Card title="Running now">
          <Loaded query={running}>
            {(rows) => (
              <Table
                rows={rows}
                empty={
                  <Empty title="Nothing at this moment">Jobs and timers show here while a worker runs them.</Empty>
                }
                columns={{
                  Work: (it) => (
                    <>
                      {it.key === null ? (
                        it.workflow
                      ) : (
                        <Link to={address("instances", { workflow: it.workflow, key: it.key })}>
                          {it.workflow} {it.key}
                        </Link>
                      )}
                      <br />
                      <small>
                        {words(it.kind)} {it.state && `in ${it.state}`}
                      </small>
                    </>
                  ),
                  Began: (it) => <Time at={it.started_at} />,
                  "#Process": (it) => (
                    <>
                      {it.pid}{" "}
                      {it.blocked_by.length > 0 && <Status of="warning">waits for {it.blocked_by.join(", ")}</Status>}
                    </>
                  ),
                }}
              />
            )}
          </Loaded>
        </Card>
      </div>
    </Page>
  );
}
