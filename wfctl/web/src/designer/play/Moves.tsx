// What can be added to a script next.

import { type ReactNode, useState } from "react";
import { duration } from "../../format";
import { type Form, FormFields, resultOf } from "../../screens/inbox/form";
import { Input, TextArea, valuesOf } from "../../ui/fields";
import { Fault } from "../../ui/layout";
import { eventsOf, isInside, type Outline } from "../outline";
import { checked, type Item, lengthOf, type Outcome } from "./script";

interface Props {
  outline: Outline;
  add: (item: Item) => void;
}

interface MoveProps {
  title: string;
  add: Props["add"];
  /** From its fields, with the value of the button that was pressed. */
  item: (fields: Item, pressed: string, form: FormData) => Item;
  children: ReactNode;
}

function Move({ title, add, item, children }: MoveProps): ReactNode {
  const [error, setError] = useState<Error>();
  return (
    <form
      className="group"
      aria-label={title}
      onSubmit={(event) => {
        event.preventDefault();
        const { value = "" } = ((event.nativeEvent as SubmitEvent).submitter as HTMLButtonElement | null) ?? {};
        try {
          add(checked(item(valuesOf(event.currentTarget), value, new FormData(event.currentTarget))));
          setError(undefined);
        } catch (fault) {
          setError(fault as Error);
        }
      }}
    >
      <h3>{title}</h3>
      {children}
      {error && <Fault error={error} />}
    </form>
  );
}

export function Start({ outline, last = {}, add }: Props & { last?: Item }): ReactNode {
  const now = (): string => new Date().toISOString().replace(/\.\d+/, "");
  return (
    <Move title="Play the draft" add={add} item={({ data = "{}", ...rest }) => ({ start: data, ...rest, at: now() })}>
      <p className="muted">The real engine runs its real SQL on a clock of its own, and rolls it all back.</p>
      <TextArea
        label="Data"
        name="data"
        rows={3}
        defaultValue={last.start === "{}" ? "" : last.start}
        placeholder='{"amount": 300}'
      />
      <Input label="Key" name="key" defaultValue={last.key} placeholder="1" />
      {outline.top.fields.has("params") && (
        <TextArea label="Parameters" name="params" defaultValue={last.params} rows={2} placeholder="{}" />
      )}
      <p>
        <button type="submit" className="primary">
          Start
        </button>
      </p>
    </Move>
  );
}

function Awaited({
  title,
  state,
  form,
  add,
}: {
  title: string;
  state: string;
  form: Form | null;
  add: Props["add"];
}): ReactNode {
  const own = (name: string): string => `\n${name}`;
  const choices = Object.entries(form?.properties ?? {}).map(([name, it]) => [
    name,
    (it.enum ?? it.items?.enum)?.map((option) => JSON.stringify(option)),
  ]);
  const item = (fields: Item, pressed: string, entered: FormData): Item => {
    const [actor, result, code] = ["actor", "result", "code"].map((name) => fields[own(name)]);
    return pressed === "fail"
      ? { fail: state, code, actor }
      : { complete: state, result: form ? resultOf(form, entered) : result, actor };
  };
  return (
    <Move title={title} add={add} item={item}>
      {form ? (
        <FormFields form={form} options={Object.fromEntries(choices)} />
      ) : (
        <TextArea label="Result" name={own("result")} rows={2} placeholder="{}" />
      )}
      <div className="pair">
        <Input label="Done by" name={own("actor")} placeholder="A user or a role" />
        <Input label="Code, if it fails" name={own("code")} />
      </div>
      <p className="actions">
        <button type="submit" className="primary">
          Complete
        </button>
        <button type="submit" value="fail" formNoValidate>
          Fail
        </button>
      </p>
    </Move>
  );
}

export function Moves({ outline, outcome, add }: Props & { outcome: Outcome }): ReactNode {
  const leaves = (outcome.states ?? []).map((name) => outline.byName.get(name));
  const active = outline.all.filter((state) => leaves.some((leaf) => isInside(leaf, state)));
  const names = active.flatMap((state) => state.links.filter((it) => it.trigger === "on").flatMap(eventsOf));
  const events = [...new Set(names.map((it) => it.replace(/\.\*$/, "")))].filter(
    (it) => !/^(\*$|(done|error|wf)\.)/.test(it),
  );
  const seconds = outcome.seconds_to_next;
  // A script completes a state's oldest task first.
  const tasks = [...Map.groupBy(outcome.tasks, (it) => it.state).values()].flatMap((same) => same.slice(0, 1));
  return (
    <>
      {tasks.map(
        ({ state, title, queue, form }) =>
          state && (
            <Awaited
              key={state}
              title={`${state}: ${title ?? `task on ${queue}`}`}
              state={state}
              form={form as Form | null}
              add={add}
            />
          ),
      )}
      {outcome.children.map((state) => (
        <Awaited key={state} title={`${state}: another owner's workflow`} state={state} form={null} add={add} />
      ))}
      {outcome.status !== "completed" && (
        <Move
          title="Send an event"
          add={add}
          item={({ event, ...rest }, pressed) => ({ send: pressed || event, ...rest })}
        >
          <details>
            <summary>With a payload, or another event</summary>
            <TextArea label="Payload" name="payload" rows={2} placeholder="{}" />
            <Input label="Sent by" name="actor" />
            <div className="row">
              <Input label="Event" name="event" required />
              <button type="submit">Send</button>
            </div>
          </details>
          <p className="actions">
            {events.map((name) => (
              <button key={name} type="submit" value={name} formNoValidate>
                {name}
              </button>
            ))}
          </p>
        </Move>
      )}
      <Move title="Advance the time" add={add} item={({ wait }, pressed) => ({ wait: pressed || wait })}>
        <div className="row">
          <Input label="By" name="wait" placeholder="2 days" required />
          <button type="submit">Wait</button>
          {seconds !== null && (
            <button type="submit" value={lengthOf(seconds)} formNoValidate>
              Next timer, in {duration(seconds)}
            </button>
          )}
        </div>
      </Move>
    </>
  );
}
