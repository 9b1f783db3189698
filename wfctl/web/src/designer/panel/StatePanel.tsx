// The properties of a state, or of the top level.

import type { ReactNode } from "react";
import { useOverlay } from "../../ui/Dialog";
import { Select } from "../../ui/fields";
import { captionOf } from "../drawing";
import { addLink, type Kind, moveState, removeState, renameState, setKind } from "../edits";
import { canHoldStates, isInside, type State, type Trigger, targetsOf, WORK_KEYS, workflowName } from "../outline";
import { fieldsOf, type Path } from "../text/values";
import { useEditing } from "./editing";
import { Fields, Group, variantOf } from "./Fields";
import { ENTRY, EXIT, FINAL, type Field, HISTORY, INITIAL, STATE, TOP, UNDOS, type Variant, WORK } from "./forms";
import { Menu, Text } from "./inputs";

export const KINDS: [Kind, string][] = [
  ["plain", "State"],
  ["parallel", "Parallel"],
  ["choice", "Choice"],
  ["final", "Final"],
  ["history", "History"],
];
const WITHOUT_TARGET: Record<string, Trigger> = {
  "A timer": "after",
  "An event": "on",
  "A reaction to errors": "on_error",
};

function Choice({ label, path, variants }: { label: string; path: Path; variants: Variant[] }): ReactNode {
  const { draft, change } = useEditing();
  const present = variantOf(variants, draft.get(path));
  const choose = (chosen: string): void =>
    change((before) => {
      const next = variants.find((it) => it.label === chosen);
      const key = next?.sign[0];
      const added = next && key ? before.set([...path, key], next.blank) : before;
      const kept = label === "Undo" ? path.length - 1 : path.length;
      return WORK_KEYS.filter((it) => it !== key).reduce((it, other) => it.prune([...path, other], kept), added);
    });
  return (
    <fieldset className="group" aria-label={label}>
      <Select
        label={label}
        value={present?.label ?? ""}
        options={[["", "None"], ...variants.map((it) => it.label)]}
        onChange={(event) => choose(event.target.value)}
      />
      {present && <Fields path={path} fields={present.fields} />}
    </fieldset>
  );
}

function Links({ state, connect }: { state: State; connect: () => void }): ReactNode {
  const { change, select } = useEditing();
  const add = (label: string): void =>
    change((draft) => {
      const [next, link] = addLink(draft, state.name, undefined, WITHOUT_TARGET[label]);
      return [next, { state: state.name, link }];
    });
  return (
    <Group label="Transitions and timers">
      {state.links.map((link) => (
        <button
          key={link.id}
          type="button"
          className="link"
          onClick={() => select({ state: state.name, link: link.id })}
        >
          <span>{captionOf(link) || (link.index > 0 ? "else" : "always")}</span>
          {targetsOf(link).length > 0 && <strong>→ {targetsOf(link).join(", ")}</strong>}
        </button>
      ))}
      <p className="row">
        <button type="button" onClick={connect}>
          Add a transition
        </button>
        <Menu label="Add without a target" options={Object.keys(WITHOUT_TARGET)} choose={add} />
      </p>
    </Group>
  );
}

function Identity({ state, name }: { state: State; name: string }): ReactNode {
  const [{ outline, history, change }, { tell }] = [useEditing(), useOverlay()];
  const homes = outline.all.filter((it) => (canHoldStates(it) || it === state.parent) && !isInside(it, state));
  const rename = (to: string): void =>
    change((draft) => {
      const next = renameState(draft, name, to);
      if (next.text.includes(`'${name}'`)) tell(`SQL is left as it is, and some still has '${name}'`);
      return [next, { state: to }];
    });
  return (
    <>
      <Text label="Name" value={name} commit={rename} />
      <div className="pair">
        <Select
          label="Type"
          value={KINDS.find(([kind]) => kind === state.type)?.[0] ?? "plain"}
          options={KINDS}
          onChange={({ target: { value } }) => change((draft) => setKind(draft, name, value as Kind, history.past))}
        />
        <Select
          label="Inside"
          value={state.parent?.name ?? ""}
          options={homes.map((it): [string, string] => [it.name ?? "", it.name ?? "The top level"])}
          onChange={({ target: { value } }) => change((draft) => moveState(draft, name, value || null))}
        />
      </div>
    </>
  );
}

export function StatePanel({ state, connect }: { state: State; connect: () => void }): ReactNode {
  const { outline, history, change } = useEditing();
  const { name, type, path, fields } = state;
  // What does not belong to its type stays in view, so that it can be removed.
  const offered = (applies: boolean, all: Field[]): Field[] => all.filter((it) => applies || fields.has(it.key));
  const rests = name !== null && canHoldStates(state);
  const own = [
    ...offered(type === "super", [INITIAL]),
    ...offered(type === "final", FINAL),
    ...offered(type === "history", HISTORY),
  ];
  return (
    <div className="stack">
      {name === null ? (
        <div className="pair">
          <Text
            label="Workflow's name"
            value={workflowName(outline)}
            commit={(text) => change((draft) => draft.set(["name"], text))}
          />
          <Select
            label="Its states run"
            value={type === "parallel" ? type : "plain"}
            options={[
              ["plain", "One at a time"],
              ["parallel", "Side by side"],
            ]}
            onChange={({ target: { value } }) => change((draft) => setKind(draft, null, value as Kind, history.past))}
          />
        </div>
      ) : (
        <Identity state={state} name={name} />
      )}
      <Fields path={path} fields={own} />
      {(canHoldStates(state) || type === "choice" || state.links.length > 0) && (
        <Links state={state} connect={connect} />
      )}
      {(rests || WORK_KEYS.some((key) => fields.has(key))) && <Choice label="Work" path={path} variants={WORK} />}
      {(rests || fieldsOf(fields.get("undo")).size > 0) && (
        <Choice label="Undo" path={[...path, "undo"]} variants={UNDOS} />
      )}
      <Fields path={path} fields={name === null ? [ENTRY, ...TOP] : [ENTRY, EXIT, ...STATE]} />
      {name !== null && (
        <p>
          <button
            type="button"
            className="danger"
            onClick={() => change((draft) => [removeState(draft, name), { state: state.parent?.name ?? null }])}
          >
            Delete the state
          </button>
        </p>
      )}
    </div>
  );
}
