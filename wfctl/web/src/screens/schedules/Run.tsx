import type { ReactNode } from "react";
import { address, Link, useIdParam } from "../../address";
import { useRow } from "../../api";
import { Graph, type Mark } from "../../chart/Graph";
import { duration, plural, secondsBetween } from "../../format";
import { useMay } from "../../rights";
import { Action } from "../../ui/Action";
import { Card, Empty, Facts, Loaded, Page } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { InstanceLink, None, Status, Time, toneOf } from "../../ui/values";

export interface RunRow {
  id: string;
  run_at: string;
  status: string;
  started_at: string | null;
  completed_at: string | null;
  total: number;
  finished: number;
  failed: number;
  times: number;
}

interface Member {
  name: string;
  row_name: string | null;
  needs: string[];
  status: string;
  error: string | null;
  instance_id: string | null;
  member_run_id: string | null;
  began: string | null;
  ended: string | null;
}

const WORST_FIRST = ["failed", "aborted", "stopped", "running", "waiting", "skipped", "finished"];

function Needs({ members }: { members: Member[] }): ReactNode {
  const byName = Map.groupBy(members, (it) => it.name);
  const boxes = [...byName].map(([name, rows]) => ({
    id: `member ${name}`,
    parent: null,
    shape: "box" as const,
    title: name,
    lines: rows.length > 1 ? [plural(rows.length, "row")] : [],
  }));
  const arrows = [...byName].flatMap(([name, rows]) =>
    [...new Set(rows.flatMap((it) => it.needs))]
      .filter((need) => byName.has(need))
      .map((need) => ({ id: JSON.stringify([need, name]), from: `member ${need}`, to: `member ${name}`, lines: [] })),
  );
  const mark = (id: string): Mark => {
    const status =
      WORST_FIRST.find((status) => members.some((it) => `member ${it.name}` === id && it.status === status)) ?? "";
    return { tone: toneOf(status), meaning: status };
  };
  return <Graph name="The members, and what each needs" boxes={boxes} arrows={arrows} mark={mark} />;
}

function Timeline({ members }: { members: Member[] }): ReactNode {
  const spanOf = (it: Member): [number, number] | null =>
    it.began ? [Date.parse(it.began), it.ended ? Date.parse(it.ended) : Date.now()] : null;
  const times = members.flatMap((it) => spanOf(it) ?? []);
  const [first, length] = [Math.min(...times), Math.max(...times) - Math.min(...times) || 1];
  const bar = (member: Member): ReactNode => {
    const [began, ended] = spanOf(member) ?? [];
    if (began === undefined || ended === undefined) return null;
    return (
      <span className="timeline">
        <i
          className={toneOf(member.status)}
          style={{ left: `${(99 * (began - first)) / length}%`, width: `${1 + (99 * (ended - began)) / length}%` }}
        />
      </span>
    );
  };
  return (
    <Table
      rows={members.toSorted(
        (one, other) => (spanOf(one)?.[0] ?? Number.MAX_VALUE) - (spanOf(other)?.[0] ?? Number.MAX_VALUE),
      )}
      columns={{
        Member: (it) => (
          <>
            {it.member_run_id ? (
              <Link to={address("run", { id: it.member_run_id })}>{it.name}</Link>
            ) : (
              <InstanceLink id={it.began && it.instance_id}>
                {it.name} {it.row_name}
              </InstanceLink>
            )}
            {it.error && (
              <p>
                <small>{it.error}</small>
              </p>
            )}
          </>
        ),
        Status: (it) => <Status of={it.status} />,
        Timeline: bar,
        "#Took": (it) => (it.began && it.ended ? duration(secondsBetween(it.began, it.ended)) : <None />),
      }}
    />
  );
}

function Details({ run }: { run: RunRow & { group_name: string; members: Member[] } }): ReactNode {
  const { id, group_name: name, members } = run;
  const mayRetry =
    useMay()("operate", name, "group") &&
    run.completed_at !== null &&
    run.times === 1 &&
    (run.finished < run.total || run.total === 0);
  const retry = mayRetry && (
    <Action
      label="Retry"
      look="primary"
      title={`Retry run ${id}`}
      notice="Retrying"
      operation="retry_run"
      args={{ id }}
    >
      <p>The members that have not finished run again, for the same time. Their open problems are retried.</p>
    </Action>
  );
  return (
    <Page
      title={`Run ${id}`}
      trail={[
        ["Schedules", address("schedules")],
        [name, address("group", { name })],
      ]}
      status={<Status of={run.status} />}
      actions={retry}
    >
      <Facts
        facts={{
          For: <Time at={run.run_at} exact />,
          Began: <Time at={run.started_at} exact />,
          Ended: <Time at={run.completed_at} exact />,
          Finished: `${run.finished} of ${run.total}`,
        }}
      />
      {members.length === 0 ? (
        <Card>
          <Empty title="It has not begun">It is queued, or was skipped.</Empty>
        </Card>
      ) : (
        <>
          <Card title="Order">
            <Needs members={members} />
          </Card>
          <Card title="Members" actions={members.length < run.total && <small>The first {members.length}</small>}>
            <Timeline members={members} />
          </Card>
        </>
      )}
    </Page>
  );
}

export function Run(): ReactNode {
  const run = useRow<RunRow & { group_name: string; members: Member[] }>("run", { id: useIdParam() }, { live: true });
  const missing = (
    <Page title="Not found">
      <Empty title="There is no such run">Its retention is over, or you may not read its group.</Empty>
    </Page>
  );
  return <Loaded query={run}>{(found) => (found ? <Details run={found} /> : missing)}</Loaded>;
}
