import { type ReactNode, use } from "react";
import { go, Link, useHere, useParams } from "../../address";
import { useRows } from "../../api";
import { count } from "../../format";
import { MeContext } from "../../rights";
import { Card, Empty, Loaded, Page, Tabs } from "../../ui/layout";
import { Status } from "../../ui/values";
import { Due, type Listed, Task, titleOf } from "./Task";

const NONE = {
  mine: "Take one from Available, and it shows here.",
  available: "Tasks that you are a candidate for show here.",
  other: "Tasks with no title, form or people show here. They are usually a program's.",
};

function List({ list }: { list: keyof typeof NONE }): ReactNode {
  const [{ id }, here] = [useParams(), useHere()];
  const tasks = useRows<Listed & { total: number }>("inbox", { list }, { live: true });
  const rows = tasks.data ?? [];
  const next = rows[rows.findIndex((it) => it.id === id) + 1] ?? rows.find((it) => it.id !== id);
  return (
    <div className={id ? "inbox has-task" : "inbox"}>
      <Card title="By priority and due time" actions={rows[0] && <small>{count(rows[0].total)}</small>}>
        <Loaded query={tasks}>
          {() =>
            rows.length === 0 ? (
              <Empty title="Nothing to do">{NONE[list]}</Empty>
            ) : (
              <ul className="tasks">
                {rows.map((it) => (
                  <li key={it.id}>
                    <Link to={here({ id: it.id })} aria-current={it.id === id || undefined}>
                      <strong>{titleOf(it)}</strong>
                      {it.priority > 0 && <Status of="warning">priority {it.priority}</Status>}
                      <small>
                        {it.workflow} · {list === "available" && it.assignee ? `for ${it.assignee}` : it.queue}
                      </small>
                      <small>
                        <Due task={it} />
                      </small>
                    </Link>
                  </li>
                ))}
              </ul>
            )
          }
        </Loaded>
      </Card>
      {id ? (
        <Task key={id} id={id} onGone={() => go(here({ id: next?.id }))} />
      ) : (
        rows.length > 0 && (
          <Card>
            <Empty title="Choose a task">Its details and its form show here.</Empty>
          </Card>
        )
      )}
    </div>
  );
}

export function Inbox(): ReactNode {
  const mayWork = use(MeContext)?.rights.some((it) => it.kind === "workflow" && it.privileges.includes("work"));
  return (
    <Page title="Inbox">
      {mayWork ? (
        <Tabs
          tabs={{ Available: <List list="available" />, Mine: <List list="mine" />, Other: <List list="other" /> }}
        />
      ) : (
        <Card>
          <Empty title="You have no workflow's tasks">
            Ask an owner for the privilege <code>work</code>.
          </Empty>
        </Card>
      )}
    </Page>
  );
}
