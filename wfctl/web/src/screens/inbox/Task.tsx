import { type ReactNode, use, useState } from "react";
import { Link, useHere } from "../../address";
import { useRow } from "../../api";
import { sentence, words } from "../../format";
import { MeContext, useMay, useReadableWorkflows } from "../../rights";
import { Action, ShowSql, useChange } from "../../ui/Action";
import { fillIn, Input, TextArea } from "../../ui/fields";
import { Card, Empty, Facts, Fault, Loaded } from "../../ui/layout";
import { useDraft } from "../../ui/useDraft";
import { Code, InstanceLink, Status, Time } from "../../ui/values";
import { type Form, FormFields, type Options, resultOf } from "./form";

export interface Listed {
  id: string;
  workflow: string;
  key: string;
  state: string | null;
  queue: string;
  title: string | null;
  assignee: string | null;
  priority: number;
  due_at: string | null;
  created_at: string;
}

interface TaskRow extends Listed {
  instance_id: string;
  candidates: string[] | null;
  is_mine: boolean;
  form: Form | null;
  options: Options | null;
  input: string;
  fields: [string, string][] | null;
}

export function titleOf(task: Listed): string {
  return task.title || `${sentence(words(task.state ?? task.queue))}: ${task.key}`;
}

export function Due({ task: { due_at, created_at } }: { task: Listed }): ReactNode {
  if (due_at === null) return <Time at={created_at} />;
  return Date.parse(due_at) < Date.now() ? (
    <Status of="overdue">
      due <Time at={due_at} />
    </Status>
  ) : (
    <>
      due <Time at={due_at} />
    </>
  );
}

function Answer({ task: { id, form, options }, onDone }: { task: TaskRow; onDone: () => void }): ReactNode {
  const [draft, setDraft] = useDraft<FormData>(`task ${id}`);
  const [restore] = useState(() => (element: HTMLFormElement | null) => fillIn(element, draft));
  const completion = useChange("complete", "Completed", () => {
    setDraft();
    onDone();
  });
  const [result, setResult] = useState("{}");
  const read = (element: HTMLFormElement): string =>
    form ? resultOf(form, new FormData(element)) : String(new FormData(element).get("result")) || "{}";
  return (
    <form
      className="stack padded answer"
      ref={restore}
      onChange={(event) => {
        setResult(read(event.currentTarget));
        setDraft(new FormData(event.currentTarget));
      }}
      onSubmit={(event) => {
        event.preventDefault();
        completion.mutate({ id, result: read(event.currentTarget) });
      }}
    >
      {form ? (
        <FormFields form={form} options={options ?? {}} />
      ) : (
        <TextArea label="Result" name="result" placeholder="{}" help="JSON. The task has no form." />
      )}
      {completion.error && <Fault error={completion.error} />}
      <div className="actions">
        <button type="submit" className="primary" disabled={completion.isPending}>
          Complete and go to the next
        </button>
      </div>
      <ShowSql operation="complete" args={{ id, result }} />
    </form>
  );
}

function Details({ task, onGone }: { task: TaskRow; onGone: () => void }): ReactNode {
  const [may, readable, me] = [useMay(), useReadableWorkflows(), use(MeContext)];
  const [args, mayWork] = [{ id: task.id, seen: task.assignee }, may("work", task.workflow)];
  const actions = mayWork && (
    <>
      {!task.is_mine && (
        <Action label="Take" title="Take the task" notice="It is yours" operation="take" args={args}>
          <p>Others cannot do it while it is assigned to {me?.actor ?? me?.role}.</p>
        </Action>
      )}
      {(task.is_mine || may("operate", task.workflow)) && (
        <Action
          label="Pass on"
          title="Pass the task on"
          notice="Passed on"
          operation="assign"
          args={args}
          onDone={onGone}
        >
          <Input
            label="To"
            name="assignee"
            list="candidates"
            help="A role or a user. Leave it empty to free the task for all of its candidates."
          />
          <datalist id="candidates">
            {task.candidates?.map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
        </Action>
      )}
    </>
  );
  return (
    <Card title={titleOf(task)} actions={actions}>
      <div className="stack padded">
        <Facts
          facts={{
            Instance: (
              <InstanceLink id={readable.includes(task.workflow) ? task.instance_id : null}>
                {task.workflow} {task.key}
              </InstanceLink>
            ),
            "Assigned to": task.assignee ?? "Nobody",
            Opened: <Time at={task.created_at} />,
            Due: task.due_at && <Time at={task.due_at} exact />,
          }}
        />
        {task.fields ? (
          <dl className="input">
            {task.fields.map(([name, value]) => (
              <div key={name}>
                <dt>{sentence(words(name))}</dt>
                <dd>{value}</dd>
              </div>
            ))}
          </dl>
        ) : (
          !/^\{\s*\}$/.test(task.input) && <Code>{task.input}</Code>
        )}
      </div>
      {mayWork && <Answer task={task} onDone={onGone} />}
    </Card>
  );
}

export function Task({ id, onGone }: { id: string; onGone: () => void }): ReactNode {
  const gone = (
    <Card>
      <Empty title="This task is no longer yours to do">Someone has completed or taken it.</Empty>
    </Card>
  );
  return (
    <div className="stack">
      <Link className="back" to={useHere()({ id: null })}>
        ← All tasks
      </Link>
      <Loaded query={useRow<TaskRow>("task", { id })}>
        {(task) => (task ? <Details task={task} onGone={onGone} /> : gone)}
      </Loaded>
    </div>
  );
}
