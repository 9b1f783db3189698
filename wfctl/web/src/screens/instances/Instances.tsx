import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { address, go, Link, type Params, useParams } from "../../address";
import { type Chart, eventsOf, restingStates, useChart } from "../../chart/chart";
import { fromLocalInput, toLocalInput } from "../../format";
import { useMay, useReadableWorkflows } from "../../rights";
import { Bulk } from "../../ui/Bulk";
import { DialogButton } from "../../ui/Dialog";
import { Input, Select, valuesOf } from "../../ui/fields";
import { Card, Empty, Loaded, Page, Pager } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { InstanceLink, Names, Status, Time } from "../../ui/values";
import { EventFields } from "../instance/EventFields";
import { filterOf, findPage, findUnfinished } from "./search";

const ENDED = ["completed", "finished", "failed", "stopped"];
const STATUSES: (string | [string, string])[] = [
  ["", "Any"],
  "unfinished",
  ["problem", "with a problem"],
  "running",
  "paused",
  "registered",
  ...ENDED,
];

function Filters({
  filter,
  chart,
  onTyped,
}: {
  filter: Params;
  chart?: Chart;
  onTyped: (isTyped: boolean) => void;
}): ReactNode {
  const workflows = useReadableWorkflows();
  const apply = (form: HTMLFormElement | null): void => {
    const values = form ? valuesOf(form) : {};
    onTyped(false);
    go(address("instances", { ...values, from: fromLocalInput(values.from), to: fromLocalInput(values.to) }));
  };
  const states = new Set([...(chart ? restingStates(chart) : []), ...(filter.state ? [filter.state] : [])]);
  return (
    <form
      className="filters padded"
      aria-label="Filter"
      onInput={(event) => event.target instanceof HTMLInputElement && onTyped(true)}
      onSubmit={(event) => {
        event.preventDefault();
        apply(event.currentTarget);
      }}
    >
      <Select
        label="Workflow"
        name="workflow"
        value={filter.workflow}
        options={[...new Set([...workflows, filter.workflow ?? ""])]}
        onChange={(event) => go(address("instances", { workflow: event.target.value }))}
      />
      <Select
        label="Status"
        name="status"
        value={filter.status ?? ""}
        options={filter.status && !STATUSES.flat().includes(filter.status) ? [...STATUSES, filter.status] : STATUSES}
        onChange={(event) => apply(event.target.form)}
      />
      <Select
        label="State"
        name="state"
        value={filter.state ?? ""}
        options={[["", "Any"], ...states]}
        onChange={(event) => apply(event.target.form)}
      />
      <Input key={`key ${filter.key}`} label="Key" name="key" defaultValue={filter.key} placeholder="42, or 4*" />
      <Input
        key={`version ${filter.version}`}
        label="Version"
        name="version"
        type="number"
        min={1}
        defaultValue={filter.version}
      />
      <Input
        key={`from ${filter.from}`}
        label="Started from"
        name="from"
        type="datetime-local"
        defaultValue={toLocalInput(filter.from)}
      />
      <Input
        key={`to ${filter.to}`}
        label="Started before"
        name="to"
        type="datetime-local"
        defaultValue={toLocalInput(filter.to)}
      />
      <Input
        key={`field ${filter.field}`}
        label="Field of the data"
        name="field"
        defaultValue={filter.field}
        placeholder="customer.country"
      />
      <Input key={`value ${filter.value}`} label="Has the value" name="value" defaultValue={filter.value} />
      <div className="actions">
        <button type="submit">Filter</button>
        <Link className="button quiet" to={address("instances", { workflow: filter.workflow })}>
          Clear
        </Link>
      </div>
    </form>
  );
}

function BulkActions({ filter, chart }: { filter: Params; chart?: Chart }): ReactNode {
  const [may, workflow] = [useMay(), filter.workflow ?? ""];
  const action = (label: string, operation: string, fields?: ReactNode, only?: string): ReactNode => {
    const find = async function* (): ReturnType<typeof findUnfinished> {
      for await (const page of findUnfinished(filter))
        yield page.filter((it) => only === undefined || it.status === only);
    };
    return (
      <DialogButton label={`${label}…`} look={label === "Stop" ? "danger" : undefined}>
        <Bulk
          label={label}
          noun="instance"
          find={find}
          operation={operation}
          args={filter}
          isDangerous={label === "Stop"}
        >
          <Names
            of={Object.entries(filter)
              .filter(([, value]) => value)
              .map(([name, value]) => `${name}: ${value}`)}
          />
          <p className="muted">
            These are all the {only ?? "unfinished"} instances that match this filter, on every page. One that no longer
            matches when its turn comes is left alone.
          </p>
          {fields}
        </Bulk>
      </DialogButton>
    );
  };
  if (ENDED.includes(filter.status ?? "") || !(may("send", workflow) || may("operate", workflow))) return null;
  return (
    <>
      <small>All that match</small>
      {may("send", workflow) &&
        action("Send event", "send_match", <EventFields events={chart ? eventsOf(chart) : []} />)}
      {may("operate", workflow) && (
        <>
          {action("Pause", "pause_match", null, "running")}
          {action("Resume", "resume_match", null, "paused")}
          {action("Stop", "stop_match", <Input label="Reason" name="reason" />)}
        </>
      )}
    </>
  );
}

function List({ filter, before }: { filter: Params; before?: string }): ReactNode {
  const chart = useChart(filter.workflow, filter.version).data?.chart;
  const [typedFor, setTypedFor] = useState<string>();
  const present = JSON.stringify(filter);
  const page = useQuery({ queryKey: ["instances", filter, before], queryFn: () => findPage(filter, before) });
  return (
    <>
      <Card>
        <Filters filter={filter} chart={chart} onTyped={(isTyped) => setTypedFor(isTyped ? present : undefined)} />
      </Card>
      <Card
        title="Newest first"
        actions={
          typedFor === present ? (
            <small>Press Filter to apply what you have typed</small>
          ) : (
            <BulkActions filter={filter} chart={chart} />
          )
        }
      >
        <Loaded query={page}>
          {({ instances, next }) => (
            <>
              <Table
                rows={instances}
                empty={
                  next ? (
                    <Empty title="None among the most recent">Older ones may match.</Empty>
                  ) : (
                    <Empty title="No instance matches">Change the filter, or start one from its workflow's page.</Empty>
                  )
                }
                columns={{
                  Key: (it) => <InstanceLink id={it.id}>{it.key}</InstanceLink>,
                  Status: (it) => (
                    <span className="chips">
                      <Status of={it.completion ?? it.status} />
                      {it.open_problems > 0 && <Status of="problem" />}
                    </span>
                  ),
                  States: (it) => <Names of={it.states} />,
                  "#Version": (it) => it.version,
                  "#Started": (it) => <Time at={it.created_at} exact />,
                  "#Last step": (it) => <Time at={it.updated_at} />,
                }}
              />
              <Pager name="before" next={next} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}

export function Instances(): ReactNode {
  const [params, [first]] = [useParams(), useReadableWorkflows()];
  const workflow = params.workflow ?? first;
  return (
    <Page
      title="Instances"
      actions={
        workflow && (
          <Link className="button" to={address("workflow", { name: workflow })}>
            Open the workflow
          </Link>
        )
      }
    >
      {workflow === undefined ? (
        <Card>
          <Empty title="No workflows to show">
            Define one with <code>wf_define</code>, or ask an owner for the privilege <code>read</code>.
          </Empty>
        </Card>
      ) : (
        <List filter={filterOf({ ...params, workflow })} before={params.before} />
      )}
    </Page>
  );
}
