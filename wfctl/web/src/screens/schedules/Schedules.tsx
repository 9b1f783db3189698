import type { ReactNode } from "react";
import { address, Link } from "../../address";
import { useRows } from "../../api";
import { absolute, duration } from "../../format";
import { useMay } from "../../rights";
import { Action } from "../../ui/Action";
import { Card, Empty, Loaded, Page, Tabs } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Count, None, Snippet, Status, Time, toneOf } from "../../ui/values";
import { EditCalendar, EditSuspension, type Hours, OpenHours } from "./editors";
import { type GroupRow, GroupStatus } from "./Group";

function RecentRuns({ runs }: { runs: GroupRow["runs"] }): ReactNode {
  if (runs.length === 0) return <None />;
  return (
    <span className="runs" role="img" aria-label={runs.map((it) => it.status).join(", ")}>
      {runs.map((it) => (
        <i key={it.id} className={toneOf(it.status)} title={`${absolute(it.run_at)}: ${it.status}`} />
      ))}
    </span>
  );
}

function throughput({ runs }: GroupRow): ReactNode {
  const last = runs.findLast((it) => it.seconds !== null);
  return last ? `${last.finished} of ${last.total} in ${duration(last.seconds ?? 0)}` : <None />;
}

function Groups(): ReactNode {
  return (
    <Card title="Groups">
      <Loaded query={useRows<GroupRow>("groups", {}, { live: true })}>
        {(rows) => (
          <Table
            rows={rows}
            empty={
              <Empty title="No groups">
                Run workflows together, or on a schedule, with <code>wf_define_group</code>.
              </Empty>
            }
            columns={{
              Group: (it) => (
                <strong>
                  <Link to={address("group", { name: it.name })}>{it.name}</Link>
                </strong>
              ),
              Status: (it) => <GroupStatus group={it} />,
              "Recent runs": (it) => <RecentRuns runs={it.runs} />,
              "#Finished last time": throughput,
              "#Last run": (it) => <Time at={it.last_run_at} />,
              "#Next run": (it) => <Time at={it.next_run_at} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Suspensions(): ReactNode {
  const may = useMay();
  const suspensions = useRows<{
    name: string;
    owner: string;
    active: boolean;
    active_until: string | null;
    next_from: string | null;
    source: string;
  }>("suspensions", {}, { live: true });
  return (
    <Card title="Suspensions">
      <Loaded query={suspensions}>
        {(rows) => (
          <Table
            rows={rows}
            empty={
              <Empty title="No suspensions">
                Hold work back during maintenance with <code>wf_define_suspension</code>.
              </Empty>
            }
            columns={{
              Suspension: (it) => <strong>{it.name}</strong>,
              Now: (it) =>
                it.active ? (
                  <>
                    <Status of="active" /> until <Time at={it.active_until} exact />
                  </>
                ) : (
                  <Status of="idle" />
                ),
              "Next window": (it) => <Time at={it.next_from} exact />,
              Definition: (it) => <Snippet text={it.source} />,
              _Actions: (it) =>
                may("own", it.name, "suspension") && <EditSuspension name={it.name} source={it.source} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Calendars(): ReactNode {
  const may = useMay();
  return (
    <Card title="Business calendars">
      <Loaded query={useRows<{ name: string; time_zone: string; source: string; days: Hours[] }>("calendars")}>
        {(rows) => (
          <Table
            rows={rows}
            empty={
              <Empty title="No calendars">
                Say when you are open with <code>wf_define_calendar</code>.
              </Empty>
            }
            columns={{
              Calendar: (it) => <strong>{it.name}</strong>,
              Zone: (it) => it.time_zone,
              "Hours open in the next two weeks": (it) => <OpenHours days={it.days} />,
              _Actions: (it) => may("own", it.name, "calendar") && <EditCalendar name={it.name} source={it.source} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Lookups(): ReactNode {
  const may = useMay();
  const lookups = useRows<{
    name: string;
    query: string;
    row_count: number;
    refreshed_at: string;
    next_refresh_at: string | null;
    error: string | null;
  }>("lookups", {}, { live: true });
  return (
    <Card title="Lookups">
      <Loaded query={lookups}>
        {(rows) => (
          <Table
            rows={rows}
            empty={
              <Empty title="No lookups">
                Keep slow reference data at hand with <code>wf_define_lookup</code>.
              </Empty>
            }
            columns={{
              Lookup: (it) => (
                <>
                  <strong>{it.name}</strong>{" "}
                  {it.error && (
                    <p>
                      <Status of="failed" /> {it.error}
                    </p>
                  )}
                </>
              ),
              Query: (it) => <Snippet text={it.query} />,
              "#Rows": (it) => <Count of={it.row_count} />,
              "#Refreshed": (it) => <Time at={it.refreshed_at} />,
              "#Next": (it) => <Time at={it.next_refresh_at} />,
              _Actions: ({ name }) =>
                may("operate", name, "lookup") && (
                  <Action
                    label="Refresh"
                    title={`Refresh ${name}`}
                    notice="Refreshed"
                    operation="refresh_lookup"
                    args={{ name }}
                  >
                    <p>Readers see the old rows until it is done.</p>
                  </Action>
                ),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Schedules(): ReactNode {
  return (
    <Page title="Schedules">
      <Tabs
        tabs={{ Groups: <Groups />, Suspensions: <Suspensions />, Calendars: <Calendars />, Lookups: <Lookups /> }}
      />
    </Page>
  );
}
