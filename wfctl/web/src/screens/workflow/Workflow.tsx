import type { ReactNode } from "react";
import { address, go, Link, useHere, useParams } from "../../address";
import { useRows } from "../../api";
import { boxId, type Chart, figuresOf, stateOf, useChart } from "../../chart/chart";
import { Graph, type Mark } from "../../chart/Graph";
import { count, duration } from "../../format";
import { useMay } from "../../rights";
import { Action } from "../../ui/Action";
import { Input, Select, TextArea } from "../../ui/fields";
import { Card, Empty, Loaded, Page, Tabs } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Count, Names, None, Status } from "../../ui/values";
import { Migrate } from "./Migrate";
import { Rows } from "./Rows";
import { useVersions, Versions } from "./Versions";

interface StateCount {
  version: number;
  state: string;
  instances: number;
  is_capped: boolean;
}

function Index({ name }: { name: string }): ReactNode {
  const [{ version, whole }, here] = [useParams(), useHere()];
  const [chart, versions] = [useChart(name, version), useVersions(name)];
  const counts = useRows<StateCount>("state_counts", { workflow: name, whole }, { live: !whole });
  const isCapped = counts.data?.some((it) => it.is_capped) ?? false;
  const mark = (shown: Chart, id: string): Mark => {
    const state = stateOf(shown, id);
    const number = counts.data?.find((it) => it.version === shown.version && boxId(it.state) === id)?.instances;
    const to =
      state &&
      address("instances", {
        workflow: name,
        state: state.name,
        version: shown.version,
        status: state.type === "final" ? null : "unfinished",
      });
    return number
      ? { to, tone: "busy", badge: count(number, isCapped), meaning: `${count(number, isCapped)} instances` }
      : { to };
  };
  const others = [...new Set(counts.data?.map((it) => it.version))].filter((it) => it !== chart.data?.chart.version);
  const actions = (
    <>
      {isCapped && (
        <Link className="button" to={here({ whole: true })}>
          Count all
        </Link>
      )}
      {others.map((it) => (
        <Link key={it} to={here({ version: it })}>
          <Status of="warning">also on version {it}</Status>
        </Link>
      ))}
      <div className="inline">
        <Select
          label="Version"
          value={chart.data?.chart.version ?? ""}
          options={versions.data?.map((it) => String(it.version)) ?? []}
          onChange={(event) => go(here({ version: event.target.value }))}
        />
      </div>
    </>
  );
  return (
    <>
      <Card title="Instances by state" actions={actions}>
        <Loaded query={chart}>
          {(found) =>
            found && (
              <Graph name={`The states of ${name}`} {...figuresOf(found.chart)} mark={(id) => mark(found.chart, id)} />
            )
          }
        </Loaded>
      </Card>
      <Card title="Where they wait">
        <Loaded query={counts}>
          {(rows) => (
            <Table
              rows={rows.toSorted((one, other) => other.instances - one.instances).slice(0, 100)}
              empty={<Empty title="No unfinished instances">Those that are started show here, by state.</Empty>}
              columns={{
                State: (it) => (
                  <Link
                    to={address("instances", {
                      workflow: name,
                      state: it.state,
                      version: it.version,
                      status: "unfinished",
                    })}
                  >
                    {it.state}
                  </Link>
                ),
                "#Version": (it) => it.version,
                "#Instances": (it) => count(it.instances, isCapped),
              }}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}

function Grants({ name }: { name: string }): ReactNode {
  const grants = useRows<{ owner: string; grantee: string; privileges: string[] }>("grants", { workflow: name });
  return (
    <Card
      title="Grants"
      actions={
        <small>
          Its owner sees them all, and changes them with <code>wf_grant</code>.
        </small>
      }
    >
      <Loaded query={grants}>
        {(rows) => (
          <Table
            rows={rows}
            columns={{
              Role: (it) => (
                <>
                  {it.grantee} {it.grantee === it.owner && <Status of="owner" />}
                </>
              ),
              Privileges: (it) => <Names of={it.privileges} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

interface Limit {
  name: string | null;
  key: string | null;
  queue: string | null;
  max_claimed: number | null;
  max_rate: number | null;
  per: number;
  claimed: number;
}

function Limits({ name }: { name: string }): ReactNode {
  const limits = useRows<Limit>("limits", { workflow: name }, { live: true });
  return (
    <Card title="Its queues' caps, and named limits">
      <Loaded query={limits}>
        {(rows) => (
          <Table
            rows={rows}
            empty={
              <Empty title="No limits">
                Set one with <code>wf_define_limit</code> or <code>wf_limit_queue</code>.
              </Empty>
            }
            columns={{
              Limit: (it) => it.name ?? `Queue ${it.queue}`,
              Key: (it) => it.key ?? <None />,
              "#Claimed": (it) => <Count of={it.claimed} />,
              "#At most": (it) => it.max_claimed ?? <None />,
              "#Rate": (it) => (it.max_rate === null ? <None /> : `${count(it.max_rate)} in ${duration(it.per)}`),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Workflow(): ReactNode {
  const { name = "" } = useParams();
  const [may, newest] = [useMay(), useChart(name)];
  const chart = newest.data?.chart;
  const actions = chart && (
    <>
      <Link className="button" to={address("instances", { workflow: name })}>
        Instances
      </Link>
      {may("own", name) && (
        <Link className="button" to={address("designer", { name })}>
          Edit
        </Link>
      )}
      {may("operate", name) && chart.version > 1 && <Migrate name={name} newest={chart.version} />}
      {may("start", name) && (
        <Action
          label="Start"
          look="primary"
          title={`Start ${name}`}
          notice="Started"
          operation="start"
          args={{ workflow: name }}
          onDone={([row]) => go(address("instance", { id: row?.id }))}
        >
          <Input label="Key" name="key" help="Without one it gets the row's name, or a random key." />
          {chart.params.length > 0 && <Input label="Row" name="row_name" />}
          <TextArea label="Data" name="data" placeholder="{}" help="A JSON object." />
        </Action>
      )}
    </>
  );
  return (
    <Page title={name} trail={[["Overview", address("")]]} actions={actions}>
      <Loaded query={newest}>
        {(found) => (
          <Tabs
            keep={{ name }}
            tabs={{
              Chart: <Index name={name} />,
              Versions: <Versions name={name} />,
              Rows: <Rows name={name} params={found?.chart.params ?? []} />,
              Grants: <Grants name={name} />,
              Limits: <Limits name={name} />,
            }}
          />
        )}
      </Loaded>
    </Page>
  );
}
