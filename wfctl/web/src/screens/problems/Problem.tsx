import type { ReactNode } from "react";
import { address, useIdParam } from "../../address";
import { useRow } from "../../api";
import { useChart } from "../../chart/chart";
import { words } from "../../format";
import { useMay } from "../../rights";
import { Action } from "../../ui/Action";
import { TextArea } from "../../ui/fields";
import { Card, Empty, Facts, Loaded, Page } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Code, InstanceLink, Source, Status, Time, WorkflowLink } from "../../ui/values";
import { useSource } from "../workflow/Versions";
import { REMEDIES, TargetField } from "./remedies";

interface ProblemRow {
  id: string;
  workflow: string;
  key: string;
  instance_id: string | null;
  version: number | null;
  state: string | null;
  kind: string;
  sqlstate: string | null;
  code: string | null;
  message: string;
  detail: string | null;
  event: string | null;
  status: string;
  resolution: string | null;
  resolved_by: string | null;
  resolved_by_actor: string | null;
  opened_at: string;
  resolved_at: string | null;
  actions: string[];
  payload: string | null;
  details: string | null;
  attempts: { attempt: number; at: string; kind: string; message: string }[];
}

function Place({ problem: { workflow, version, detail, state } }: { problem: ProblemRow }): ReactNode {
  const [source, chart] = [useSource(workflow, version).data, useChart(workflow, version).data?.chart];
  const named = [...(detail ?? "").matchAll(/\bline (\d+)/g)].at(-1)?.[1];
  const line = named ? Number(named) : chart?.states.find((it) => it.name === state)?.line;
  return (
    source &&
    line && (
      <Card title={`Version ${version}, line ${line}`}>
        <Source text={source.source} from={Math.max(1, line - 6)} to={line + 8} marked={line} />
      </Card>
    )
  );
}

function Remedies({ problem }: { problem: ProblemRow }): ReactNode {
  const { id, workflow, kind, payload } = problem;
  if (!useMay()("operate", workflow)) return null;
  return REMEDIES.filter((it) => problem.actions.includes(it.action)).map(({ action, label, effect }) => (
    <Action
      key={action}
      label={label}
      look={({ retry: "primary", cancel: "danger" } as const)[action as "retry" | "cancel"]}
      title={`${label}: problem ${id}`}
      notice="Done"
      operation="resolve"
      args={(fields) => ({
        id,
        action,
        target: fields.target,
        payload: action === "retry" && fields.payload === payload ? null : fields.payload,
      })}
    >
      <p>{effect}</p>
      {action === "retry" && payload !== null && (
        <TextArea
          label="Payload or input"
          name="payload"
          defaultValue={payload}
          rows={8}
          help="Correct it here if it is the cause."
        />
      )}
      {action === "skip" && (
        <TextArea label="Result" name="payload" help="JSON. Give one if the work was done after all." />
      )}
      {action === "move" && (
        <TargetField workflow={workflow} version={kind === "state_missing" ? null : problem.version} />
      )}
    </Action>
  ));
}

function Details({ problem }: { problem: ProblemRow }): ReactNode {
  const resolver = problem.resolved_by_actor ?? problem.resolved_by;
  return (
    <Page
      title={`Problem ${problem.id}`}
      trail={[["Problems", address("problems")]]}
      status={<Status of={problem.status} />}
      actions={<Remedies problem={problem} />}
    >
      <Facts
        facts={{
          Workflow: <WorkflowLink name={problem.workflow} />,
          Instance: <InstanceLink id={problem.instance_id}>{problem.key}</InstanceLink>,
          State: problem.state,
          Event: problem.event,
          Kind: words(problem.kind),
          Code: problem.code ?? problem.sqlstate,
          Opened: <Time at={problem.opened_at} exact />,
          Resolved: problem.resolution && (
            <>
              {words(problem.resolution)}
              {resolver && ` by ${resolver}`}, <Time at={problem.resolved_at} />
            </>
          ),
        }}
      />
      <div className="fault">
        <strong>{problem.message}</strong>
        <p>{problem.detail}</p>
      </div>
      <div className={(problem.payload ?? problem.details) ? "split" : "stack"}>
        <div className="stack">
          <Place problem={problem} />
          <Card title="Attempts">
            <Table
              rows={problem.attempts}
              empty={<Empty title="No attempts">It did not come from work that was tried.</Empty>}
              columns={{
                "#No.": (it) => it.attempt,
                Time: (it) => <Time at={it.at} exact />,
                Kind: (it) => words(it.kind),
                Message: (it) => it.message.slice(0, 300),
              }}
            />
          </Card>
        </div>
        <div className="stack">
          {problem.payload && (
            <Card title="Payload or input">
              <Code>{problem.payload}</Code>
            </Card>
          )}
          {problem.details && (
            <Card title="Details">
              <Code>{problem.details}</Code>
            </Card>
          )}
        </div>
      </div>
    </Page>
  );
}

export function Problem(): ReactNode {
  const problem = useRow<ProblemRow>("problem", { id: useIdParam() }, { live: true });
  const missing = (
    <Page title="Not found">
      <Empty title="There is no such problem">Its instance has been deleted, or you may not read its workflow.</Empty>
    </Page>
  );
  return <Loaded query={problem}>{(found) => (found ? <Details problem={found} /> : missing)}</Loaded>;
}
