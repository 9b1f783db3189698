import type { ReactNode } from "react";
import { address, go, Link, useParams } from "../../address";
import { type Arguments, useRow, useRows } from "../../api";
import { absolute, count, duration, fromLocalInput, plural, secondsBetween } from "../../format";
import { useMay } from "../../rights";
import { Action } from "../../ui/Action";
import { Input } from "../../ui/fields";
import { Card, Empty, Facts, Loaded, Page, Pager, Tabs } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Count, None, Source, Status, Time } from "../../ui/values";
import { EditGroup } from "./editors";
import type { RunRow } from "./Run";
import { Year } from "./Year";

export interface GroupRow {
  name: string;
  enabled: boolean;
  status: string;
  next_run_at: string | null;
  last_run_at: string | null;
  owner: string;
  source: string;
  runs: { id: string; run_at: string; status: string; total: number; finished: number; seconds: number | null }[];
}

export function GroupStatus({ group }: { group: GroupRow }): ReactNode {
  return (
    <span className="chips">
      <Status of={group.status} />
      {!group.enabled && <Status of="warning">disabled</Status>}
    </span>
  );
}

function Runs({ name }: { name: string }): ReactNode {
  return (
    <Card title="Runs">
      <Loaded query={useRows<RunRow>("runs", { name, before: useParams().before }, { live: true })}>
        {(rows) => (
          <>
            <Table
              rows={rows}
              empty={<Empty title="It has not run yet">Run it now, or wait for its schedule.</Empty>}
              columns={{
                For: (it) => (
                  <Link to={address("run", { id: it.id })}>
                    <Time at={it.run_at} exact />
                  </Link>
                ),
                Status: (it) => (
                  <>
                    <Status of={it.status} /> {it.times > 1 && plural(it.times, "time")}
                  </>
                ),
                "#Members": (it) => <Count of={it.total} />,
                "#Finished": (it) => <Count of={it.finished} />,
                "#Failed": (it) => <Count of={it.failed} />,
                "#Began": (it) => <Time at={it.started_at} />,
                "#Took": (it) =>
                  it.started_at && it.completed_at ? (
                    duration(secondsBetween(it.started_at, it.completed_at))
                  ) : (
                    <None />
                  ),
              }}
            />
            <Pager name="before" next={rows.length === 30 ? rows.at(-1)?.id : null} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

function BackfillFields({ args }: { args: Arguments }): ReactNode {
  const times =
    useRows<{ run_at: string }>("gaps_to_fill", args, { enabled: Boolean(args.from && args.to) }).data ?? [];
  const [first, last] = [times[0], times.at(-1)].map((it) => it && absolute(it.run_at, "short"));
  const outcome = first
    ? times.length > 1000
      ? `${count(1000, true)} runs, from ${first}.`
      : `${plural(times.length, "run")}, from ${first} to ${last}.`
    : "No time in this span needs a run.";
  return (
    <>
      <p>
        This runs the scheduled times that have passed, oldest first. It leaves out those that have finished or are
        suspended.
      </p>
      <Input label="From" name="from" type="datetime-local" required />
      <Input
        label="Before"
        name="to"
        type="datetime-local"
        required
        ref={(input) => input?.setCustomValidity(first ? "" : outcome)}
      />
      <output>{args.from && args.to ? outcome : ""}</output>
    </>
  );
}

function Controls({ group: { name, status, enabled, source, next_run_at } }: { group: GroupRow }): ReactNode {
  const may = useMay();
  const [mayStart, mayOperate] = [may("start", name, "group") && status !== "suspended", may("operate", name, "group")];
  const isScheduled = !enabled || next_run_at !== null;
  const switching = enabled ? "Disable" : "Enable";
  return (
    <>
      {mayStart && (
        <Action
          label="Run now"
          look="primary"
          title={`Run ${name} now`}
          notice="Started"
          operation="run_group"
          args={{ name }}
          onDone={([row]) => go(address("run", { id: row?.id }))}
        />
      )}
      {mayStart && isScheduled && (
        <Action
          label="Backfill"
          title={`Run ${name} for past times`}
          notice="Queued"
          operation="backfill"
          args={({ from, to }) => ({ name, from: fromLocalInput(from), to: fromLocalInput(to) })}
        >
          {(args) => <BackfillFields args={args} />}
        </Action>
      )}
      {may("own", name, "group") && <EditGroup name={name} source={source} />}
      {mayOperate && isScheduled && (
        <Action
          label={switching}
          title={`${switching} the schedule of ${name}`}
          notice={`${switching}d`}
          operation="enable_group"
          args={{ name, enabled: !enabled }}
        >
          <p>{enabled ? "A run that is under way goes on." : "It runs at its next scheduled time."}</p>
        </Action>
      )}
      {mayOperate && status !== "idle" && (
        <Action
          label="Stop"
          look="danger"
          title={`Stop ${name}`}
          notice="Stopped"
          operation="stop_group"
          args={{ name }}
        >
          <p>This stops its run, that run's members, and the runs that are queued.</p>
        </Action>
      )}
    </>
  );
}

export function Group(): ReactNode {
  const { name = "" } = useParams();
  const query = useRow<GroupRow>("groups", { name }, { live: true });
  return (
    <Page
      title={name}
      trail={[["Schedules", address("schedules")]]}
      status={query.data && <GroupStatus group={query.data} />}
      actions={query.data && <Controls group={query.data} />}
    >
      <Loaded query={query}>
        {(group) =>
          group === null ? (
            <Empty title="There is no such group">It has been dropped, or you may not read it.</Empty>
          ) : (
            <>
              <Facts
                facts={{
                  "Next run": <Time at={group.next_run_at} exact />,
                  "Last run": <Time at={group.last_run_at} exact />,
                  Owner: group.owner,
                }}
              />
              <Tabs
                keep={{ name }}
                tabs={{
                  Runs: <Runs name={name} />,
                  Year: <Year name={name} />,
                  Definition: (
                    <Card title="Definition">
                      <Source text={group.source} />
                    </Card>
                  ),
                }}
              />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}
