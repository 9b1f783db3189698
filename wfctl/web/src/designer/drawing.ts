// An outline as a chart, in the words of the engine's diagrams.

import type { Chart, State as Drawn, Transition } from "../chart/chart";
import { eventsOf, isInside, type Link, type Outline, type State, targetsOf, workflowName } from "./outline";
import { fieldsOf, isTrue, itemsOf, namesOf, textOf, type Value } from "./text/values";

/** The part of a chart that is shown. */
export interface View {
  region?: string;
  folded: Set<string>;
  isUpright?: boolean;
}

function oneLine(value: Value | undefined): string {
  const text = textOf(value) ?? [...fieldsOf(value).values()].map(oneLine).join(" ");
  return text.replace(/\s+/g, " ").trim();
}

function guardText(guard: Value | undefined, word = " and "): string {
  if (Array.isArray(guard)) return guard.map((it) => guardText(it)).join(word);
  const [key, inner] = [...fieldsOf(guard)][0] ?? [];
  return key === undefined ? oneLine(guard) : key === "any" ? guardText(inner, " or ") : `${key} ${guardText(inner)}`;
}

function actionsText(actions: Value | undefined): string {
  const word = ({ value }: { value: Value }): string => {
    const [key = "", inner] = [...fieldsOf(value)].find(([key]) => !["into", "then", "else"].includes(key)) ?? [];
    const event = ["raise", "send"].includes(key) && (textOf(inner) ?? textOf(fieldsOf(inner).get("event")));
    return textOf(value) ?? (event ? `${key} ${event}` : key);
  };
  return itemsOf(actions).map(word).join(", ");
}

export function captionOf(link: Link): string {
  const { trigger, fields } = link;
  const due = ["delay", "every", "at"].find((key) => fields.has(key)) ?? "delay";
  const failures = [...namesOf(fields.get("kind")), ...namesOf(fields.get("code"))];
  const cause = {
    on: eventsOf(link).join(", "),
    after: [`${due.replace("delay", "after")} ${oneLine(fields.get(due))}`, ...eventsOf(link)].join(": "),
    always: "",
    on_done: "done",
    on_error: ["error", ...failures].join(" "),
  }[trigger];
  const [guard, actions] = [guardText(fields.get("guard")), actionsText(fields.get("actions"))];
  return [cause, guard && `[${guard}]`, actions && `/ ${actions}`].filter(Boolean).join(" ");
}

function workText(fields: Map<string, Value>): string | false {
  const [task, subprocess, join] = ["task", "subprocess", "join"].map((key) => fieldsOf(fields.get(key)));
  const kind = ["http", "email"].find((key) => task?.has(key));
  const queue = kind ? `${kind}.${oneLine(fieldsOf(task?.get(kind)).get("connection"))}` : oneLine(task?.get("queue"));
  return (
    (fields.has("job") && "job") ||
    (fields.has("task") && `task on ${queue}${task?.has("form") ? ", with a form" : ""}`) ||
    (fields.has("subprocess") && `subprocess ${oneLine(subprocess?.get("workflow"))}`) ||
    (fields.has("join") && `join ${oneLine(join?.get("loop"))}`) ||
    (fields.has("compensate") && `compensate ${namesOf(fields.get("compensate")).join(", ")}`)
  );
}

function detailsOf({ type, fields, links }: State): string[] {
  const undo = workText(fieldsOf(fields.get("undo")));
  return [
    type === "history" && (isTrue(fields.get("deep")) ? "deep history (H*)" : "history (H)"),
    type === "choice" && "choice",
    isTrue(fields.get("failure")) && "failure",
    ...["entry", "exit"].map((key) => actionsText(fields.get(key)) && `${key} / ${actionsText(fields.get(key))}`),
    workText(fields),
    undo && `undo / ${undo}`,
    ...links.filter((it) => targetsOf(it).length === 0).map(captionOf),
  ].flatMap((it) => it || []);
}

/** The state that is drawn for it: itself, a folded one around it, or none. */
export function shownFor(outline: Outline, view: View, name: string | null): State | undefined {
  const [state, region] = [outline.byName.get(name), outline.byName.get(view.region ?? null) ?? outline.top];
  let shown = state;
  for (let outer = state?.parent; outer; outer = outer.parent) if (view.folded.has(outer.name ?? "")) shown = outer;
  return isInside(shown, region) ? shown : undefined;
}

/** Each transition has the id of its link. */
export function chartOf(outline: Outline, view: View): Chart {
  const shown = (name: string | null): State | undefined => shownFor(outline, view, name);
  const namesShown = (names: string[]): string[] => names.flatMap((name) => shown(name)?.name ?? []);
  const drawn = (state: State): Drawn => {
    const isFolded = view.folded.has(state.name ?? "") && state.children.length > 0;
    return {
      name: state.name ?? "",
      type: state.type,
      parent: state.parent?.name ?? null,
      initial: isFolded ? [] : namesShown(namesOf(state.fields.get("initial"))),
      failure: isTrue(state.fields.get("failure")),
      details: shown(state.name)
        ? [...(isFolded ? [`+ ${state.children.length} folded`] : []), ...detailsOf(state)]
        : [],
      line: 0,
    };
  };
  const transitions = outline.all.flatMap((state) => {
    const source = shown(state.name);
    const arrow = (targets: string[], label: string, link?: Link): Transition[] => {
      const ends = namesShown(targets).filter(
        (it) => it !== source?.name || (state === source && targets.includes(it)),
      );
      const events = link?.trigger === "always" ? [] : [label];
      const guard = guardText(link?.fields.get("guard")) || null;
      return source && ends.length > 0
        ? [{ id: link?.id, source: source.name, targets: ends, events, guard, label }]
        : [];
    };
    const usual = state.type === "history" ? namesOf(state.fields.get("target")) : [];
    return [
      ...arrow(usual, "default"),
      ...state.links.flatMap((link) => arrow(targetsOf(link), captionOf(link), link)),
    ];
  });
  const states = outline.all.filter((state) => state.name !== null && shown(state.name) === state).map(drawn);
  return { name: workflowName(outline), version: 0, params: [], top: drawn(outline.top), states, transitions };
}
