import type { ReactNode } from "react";
import { address, Link, type Params, useHere, useParams } from "../../address";
import { run, useRows } from "../../api";
import { count, words } from "../../format";
import { useMay } from "../../rights";
import { Bulk } from "../../ui/Bulk";
import { DialogButton } from "../../ui/Dialog";
import { Card, Empty, Loaded, Page, Pager, Tabs } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Status, Time } from "../../ui/values";
import { ErrorStore } from "./ErrorStore";
import { REMEDIES, TargetField } from "./remedies";

interface Cause {
  workflow: string;
  state: string | null;
  kind: string;
  cause: string;
  example: string;
  problems: number;
  since: string;
  is_capped: boolean;
}

interface Listed {
  id: string;
  key: string;
  message: string;
  opened_at: string;
  actions: string[];
}

const PAGE = 50;

function Causes({ workflow }: { workflow?: string }): ReactNode {
  const causes = useRows<Cause>("causes", { workflow }, { live: true });
  return (
    <Card
      title={workflow ? `By cause, in ${workflow}` : "By cause"}
      actions={workflow && <Link to={address("problems")}>All workflows</Link>}
    >
      <Loaded query={causes}>
        {(rows) => (
          <Table
            rows={rows}
            empty={<Empty title="No open problems">Background work that has no retry left shows here.</Empty>}
            columns={{
              "#Open": (it) => <Status of="problem">{count(it.problems, it.is_capped)}</Status>,
              Cause: ({ workflow, state, kind, cause, example, problems }) => (
                <Link to={address("problems", { workflow, state, kind, cause })}>
                  {(problems > 1 ? cause : example) || "No message"}
                </Link>
              ),
              Kind: (it) => words(it.kind),
              Where: (it) => (
                <>
                  {it.workflow} {it.state && <span className="chip">{it.state}</span>}
                </>
              ),
              "#Since": (it) => <Time at={it.since} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

function OfCause({ params: { workflow = "", state, kind = "", cause = "", after } }: { params: Params }): ReactNode {
  const [filter, here] = [{ workflow, state, kind, cause }, useHere()];
  const problems = useRows<Listed>("problems_of_cause", { ...filter, after, max_rows: PAGE }, { live: true });
  const offered = useMay()("operate", workflow)
    ? REMEDIES.filter(({ action }) => problems.data?.some((it) => it.actions.includes(action)))
    : [];
  const buttons = offered.map(({ action, label, effect }) => {
    const find = async function* (): AsyncGenerator<Listed[]> {
      for (let page: Listed[] | undefined; page?.length !== 0; ) {
        page = await run<Listed>("problems_of_cause", { ...filter, after: page?.at(-1)?.id, max_rows: 2000 });
        yield page;
      }
    };
    return (
      <DialogButton key={action} label={`${label}…`} look={{ retry: "primary", cancel: "danger" }[action]}>
        <Bulk
          label={label}
          noun="problem"
          find={find}
          operation="resolve"
          args={{ action }}
          isDangerous={action === "cancel"}
        >
          <p>{effect}</p>
          {action === "move" && <TargetField workflow={workflow} />}
        </Bulk>
      </DialogButton>
    );
  });
  return (
    <Page
      title={state ? `${workflow}, in ${state}` : workflow}
      trail={[["Problems", address("problems")]]}
      status={<Status of="problem">{words(kind)}</Status>}
    >
      <p className="fault">{cause || "No message"}</p>
      <Card
        title="Oldest first"
        actions={
          buttons.length > 0 && (
            <>
              <small>All with this cause</small>
              {buttons}
            </>
          )
        }
      >
        <Loaded query={problems}>
          {(rows) => (
            <>
              <Table
                rows={rows}
                empty={
                  <Empty title="None of these is open">
                    <Link className="underlined" to={here({ state: null, kind: null, cause: null, after: null })}>
                      See the other causes.
                    </Link>
                  </Empty>
                }
                columns={{
                  Problem: (it) => <Link to={address("problem", { id: it.id })}>Problem {it.id}</Link>,
                  Instance: (it) => it.key,
                  Message: (it) => it.message.slice(0, 300),
                  "#Opened": (it) => <Time at={it.opened_at} />,
                }}
              />
              <Pager name="after" label="Newer" next={rows.length === PAGE ? rows.at(-1)?.id : null} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

export function Problems(): ReactNode {
  const params = useParams();
  if (params.kind) return <OfCause params={params} />;
  return (
    <Page title="Problems">
      <Tabs tabs={{ Open: <Causes workflow={params.workflow} />, "Error store": <ErrorStore /> }} />
    </Page>
  );
}
