import type { ReactNode } from "react";
import { address, useIdParam } from "../../address";
import { useRow } from "../../api";
import { type Chart, figuresOf, pathOf, stateOf, useChart } from "../../chart/chart";
import { Graph, type Mark } from "../../chart/Graph";
import { Card, Empty, Facts, Loaded, Page, Tabs } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Code, InstanceLink, Names, Snippet, Status, Time, toneOf, WorkflowLink } from "../../ui/values";
import { Checklist } from "./Checklist";
import { Controls } from "./Controls";
import { History, Undos, useHistory } from "./History";
import type { InstanceRow } from "./types";
import { Waits } from "./Waits";

function Path({ instance, chart }: { instance: InstanceRow; chart: Chart }): ReactNode {
  const { visited, taken } = pathOf(chart, useHistory(instance, instance.last_entry_no).data ?? []);
  const mark = (id: string): Mark => {
    const name = stateOf(chart, id)?.name ?? "";
    if (instance.active_states.includes(name))
      return { tone: toneOf(instance.completion ?? instance.status), meaning: "active" };
    return visited.has(name) ? { isVisited: true, meaning: "visited" } : {};
  };
  return (
    <Graph
      name="Its states, and the path that it has taken"
      {...figuresOf(chart)}
      direction="DOWN"
      mark={mark}
      taken={taken}
    />
  );
}

function Data({ instance }: { instance: InstanceRow }): ReactNode {
  const notes = Object.entries(instance.notes);
  return (
    <>
      <Card title="Data">
        <Code>{instance.data}</Code>
      </Card>
      {instance.output && (
        <Card title="Output">
          <Code>{instance.output}</Code>
        </Card>
      )}
      {notes.length > 0 && (
        <Card title="Notes">
          <Table rows={notes} columns={{ Name: ([name]) => name, Value: ([, value]) => <Snippet text={value} /> }} />
        </Card>
      )}
    </>
  );
}

function Details({ instance }: { instance: InstanceRow }): ReactNode {
  const { id, workflow, parent, done, total } = instance;
  const chart = useChart(workflow, instance.version);
  const status = <Status of={instance.completion ?? instance.status} />;
  const controls = chart.data && <Controls instance={instance} chart={chart.data.chart} />;
  return (
    <Page
      title={instance.key}
      trail={[[workflow, address("instances", { workflow })]]}
      status={status}
      actions={controls}
    >
      <Facts
        facts={{
          Workflow: (
            <>
              <WorkflowLink name={workflow} /> v{instance.version}
            </>
          ),
          States: instance.states.length > 0 && <Names of={instance.states} />,
          Started: <Time at={instance.created_at} exact />,
          [instance.completed_at ? "Ended" : "Last step"]: <Time at={instance.completed_at ?? instance.updated_at} />,
          Progress: done && (
            <span className="progress">
              {total && <progress value={done} max={total} aria-label="Progress" />}
              {total ? `${done} of ${total}` : done}
            </span>
          ),
          Parent: parent && (
            <InstanceLink id={parent.id}>
              {parent.workflow} {parent.key}
            </InstanceLink>
          ),
          Row: instance.row_name,
          Aliases: instance.aliases.length > 0 && <Names of={instance.aliases.slice(0, 20)} />,
          Reason: instance.reason,
          Id: id,
        }}
      />
      <Tabs
        keep={{ id }}
        tabs={{
          Now: (
            <div className="split even">
              <div className="stack">
                <Waits instance={instance} chart={chart.data?.chart} />
                <Data instance={instance} />
              </div>
              <Card title="Chart">
                <Loaded query={chart}>{(found) => found && <Path instance={instance} chart={found.chart} />}</Loaded>
              </Card>
            </div>
          ),
          History: <History instance={instance} />,
          Checklist: <Checklist id={id} />,
          "Undo log": <Undos id={id} />,
        }}
      />
    </Page>
  );
}

export function Instance(): ReactNode {
  const instance = useRow<InstanceRow>("instance", { id: useIdParam() }, { live: true });
  const missing = (
    <Page title="Not found">
      <Empty title="There is no such instance">It has been deleted, or you may not read its workflow.</Empty>
    </Page>
  );
  return <Loaded query={instance}>{(found) => (found ? <Details instance={found} /> : missing)}</Loaded>;
}
