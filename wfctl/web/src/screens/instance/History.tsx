import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useParams } from "../../address";
import { useRows } from "../../api";
import type { Step } from "../../chart/chart";
import { count } from "../../format";
import { Card, Empty, Loaded, Pager } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Names, None, Snippet, Status, Time } from "../../ui/values";
import type { InstanceRow } from "./types";

interface Entry extends Step {
  entry_no: number;
  at: string;
  caller: string | null;
  actor: string | null;
  payload: string | null;
}

const PAGE = 100;

export function useHistory({ id }: InstanceRow, last: number): UseQueryResult<Entry[]> {
  return useRows("history", { id, last }, { smooth: true });
}

export function History({ instance }: { instance: InstanceRow }): ReactNode {
  const last = Number(useParams().last ?? instance.last_entry_no);
  return (
    <Card title="History" actions={<small>{count(instance.last_entry_no)} in all, newest first</small>}>
      <Loaded query={useHistory(instance, last)}>
        {(rows) => (
          <>
            <Table
              rows={rows}
              empty={
                <Empty title="No history">
                  It has taken no step, or its workflow's <code>keep_history</code> leaves these out.
                </Empty>
              }
              columns={{
                "#No.": (it) => <span className="muted">{it.entry_no}</span>,
                Time: (it) => <Time at={it.at} exact />,
                Step: (it) => (
                  <>
                    <Status of={it.kind} /> {!it.event?.startsWith("wf.") && it.event}
                  </>
                ),
                To: (it) => (it.to_states.join() === it.from_states.join() ? <None /> : <Names of={it.to_states} />),
                By: (it) => (it.actor ? `${it.actor} (${it.caller})` : (it.caller ?? <None />)),
                Payload: (it) => <Snippet text={it.payload} />,
              }}
            />
            <Pager name="last" next={rows.length === PAGE && last > PAGE ? last - PAGE : null} />
          </>
        )}
      </Loaded>
    </Card>
  );
}

export function Undos({ id }: { id: string }): ReactNode {
  const undos = useRows<{
    undo_no: number;
    state: string;
    status: string;
    input: string | null;
    result: string | null;
  }>("undos", { id }, { live: true });
  return (
    <Card title="Undo log">
      <Loaded query={undos}>
        {(rows) => (
          <Table
            rows={rows}
            empty={
              <Empty title="Nothing to undo">
                A state with <code>undo</code> adds a row when its work succeeds.
              </Empty>
            }
            columns={{
              "#No.": (it) => it.undo_no,
              State: (it) => it.state,
              Status: (it) => <Status of={it.status} />,
              Input: (it) => <Snippet text={it.input} />,
              Result: (it) => <Snippet text={it.result} />,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}
