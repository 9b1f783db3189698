import type { ReactNode } from "react";
import { Link, useHere, useParams } from "../../address";
import { useRows } from "../../api";
import { count } from "../../format";
import { Card, Empty, Loaded, Pager } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { InstanceLink, Snippet, Status } from "../../ui/values";

interface Loop {
  loop_name: string;
  round: number;
  first: number;
  last: number;
  counts: Record<string, number>;
}

interface Item {
  item_no: number;
  code: string;
  status: string;
  child_id: string | null;
  error: string | null;
  item: string;
  output: string | null;
}

function Items({ id, loop }: { id: string; loop: Loop }): ReactNode {
  const { first = loop.first, status } = useParams();
  const items = useRows<Item>("items", { id, loop: loop.loop_name, round: loop.round, first, status }, { live: true });
  return (
    <Card title={`Items of ${loop.loop_name}${status ? `: ${status}` : ""}`}>
      <Loaded query={items}>
        {(rows) => {
          const last = rows.at(-1)?.item_no ?? loop.last;
          return (
            <>
              <Table
                rows={rows}
                empty={<Empty title="No more items">Choose another status above.</Empty>}
                columns={{
                  "#No.": (it) => it.item_no,
                  Child: (it) => <InstanceLink id={it.child_id}>{it.code}</InstanceLink>,
                  Status: (it) => <Status of={it.status} />,
                  Item: (it) => <Snippet text={it.item} />,
                  Outcome: (it) => it.error ?? <Snippet text={it.output} />,
                }}
              />
              <Pager name="first" label="Next" next={rows.length === 100 && last < loop.last ? last + 1 : null} />
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

export function Checklist({ id }: { id: string }): ReactNode {
  const [params, here] = [useParams(), useHere()];
  const loops = useRows<Loop>("loops", { id }, { live: true });
  const chosen =
    loops.data?.find((it) => it.loop_name === params.loop && String(it.round) === params.round) ?? loops.data?.[0];
  const to = (it: Loop, status?: string): string => here({ loop: it.loop_name, round: it.round, status, first: null });
  return (
    <>
      <Card title="Loops">
        <Loaded query={loops}>
          {(rows) => (
            <Table
              rows={rows}
              empty={
                <Empty title="No children">
                  A <code>subprocess</code> or a <code>spawn</code> lists its items here.
                </Empty>
              }
              columns={{
                Loop: (it) => <Link to={to(it)}>{it.loop_name}</Link>,
                "#Round": (it) => it.round,
                Items: (it) => (
                  <span className="chips">
                    {Object.entries(it.counts).map(([status, items]) => (
                      <Link key={status} to={to(it, status)}>
                        <Status of={status}>
                          {count(items)} {status}
                        </Status>
                      </Link>
                    ))}
                  </span>
                ),
              }}
            />
          )}
        </Loaded>
      </Card>
      {chosen && <Items id={id} loop={chosen} />}
    </>
  );
}
