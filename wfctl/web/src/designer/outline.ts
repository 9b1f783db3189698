// The states and transitions of a draft, with their paths. It makes do with one that is still half built.

import type { State as Drawn } from "../chart/chart";
import type { Source } from "./text/source";
import { type Fields, fieldsOf, itemsOf, namesOf, type Path, textOf, type Value } from "./text/values";

export interface State {
  /** Null for the top level. */
  name: string | null;
  parent: State | null;
  children: State[];
  type: Drawn["type"];
  path: Path;
  fields: Fields;
  links: Link[];
}

export const TRIGGERS = ["on", "after", "always", "on_done", "on_error"] as const;
export type Trigger = (typeof TRIGGERS)[number];
export const WORK_KEYS = ["job", "task", "subprocess", "join", "compensate"];

/** A transition or a timer. */
export interface Link {
  id: string;
  source: State;
  trigger: Trigger;
  /** The key of `on` that it stands under. */
  event?: string;
  /** Those that are tried in turn, of which it is number `index`. */
  list: Path;
  index: number;
  count: number;
  path: Path;
  value: Value;
  fields: Fields;
}

export interface Outline {
  top: State;
  /** The top level comes first. */
  all: State[];
  byName: Map<string | null, State>;
}

export function linkId(source: string | null, trigger: Trigger, event: string | undefined, index: number): string {
  return JSON.stringify([source, trigger, event, index]);
}

/** As the engine tells `{event: go, target: b}` from a map whose event is called "event". */
export function isByEvent(on: Value | undefined): boolean {
  const keys = [...fieldsOf(on).keys()];
  const isTransition = keys.every((key) =>
    ["event", "target", "guard", "actions", "internal", "description"].includes(key),
  );
  return on == null || (on instanceof Map && !(on.has("event") && keys.length > 1 && isTransition));
}

function linksOf(source: State): Link[] {
  const listed = (trigger: Trigger, value: Value | undefined, event?: string): Link[] => {
    const list = [...source.path, trigger, ...(event === undefined ? [] : [event])];
    return itemsOf(value, list).map((item, index, all) => ({
      ...item,
      id: linkId(source.name, trigger, event, index),
      fields: typeof item.value === "string" ? new Map([["target", item.value]]) : fieldsOf(item.value),
      source,
      trigger,
      event,
      list,
      index,
      count: all.length,
    }));
  };
  return TRIGGERS.flatMap((trigger) => {
    const value = source.fields.get(trigger);
    if (trigger !== "on" || !isByEvent(value)) return listed(trigger, value);
    return [...fieldsOf(value)].flatMap(([event, it]) => listed(trigger, it, event));
  });
}

export function outlineOf(source: Source): Outline {
  const all: State[] = [];
  const add = (name: string | null, parent: State | null, path: Path, fields: Fields): State => {
    const inner = [...fieldsOf(fields.get("states"))];
    const stated = (["parallel", "final", "choice", "history"] as const).find((it) => it === fields.get("type"));
    const type = stated ?? (inner.length > 0 || parent === null ? "super" : "atomic");
    const state: State = { name, parent, children: [], type, path, fields, links: [] };
    all.push(state);
    state.links = linksOf(state);
    state.children = inner.map(([child, value]) => add(child, state, [...path, "states", child], fieldsOf(value)));
    return state;
  };
  const top = add(null, null, [], fieldsOf(source.value));
  return { top, all, byName: new Map(all.toReversed().map((state) => [state.name, state])) };
}

export function targetsOf(link: Link): string[] {
  return namesOf(link.fields.get("target"));
}

export function eventsOf(link: Link): string[] {
  return link.event === undefined ? namesOf(link.fields.get("event")) : [link.event];
}

export function isInside(state: State | null | undefined, outer: State): boolean {
  return state != null && (state === outer || isInside(state.parent, outer));
}

export function canHoldStates(state: State): boolean {
  return ["atomic", "super", "parallel"].includes(state.type);
}

export function workflowName(outline: Outline): string {
  return textOf(outline.top.fields.get("name")) ?? "";
}

/** The innermost state whose text has that offset. */
export function stateAt(source: Source, outer: State, offset: number): State {
  const inner = outer.children.find((child) => {
    const place = source.placeOf(child.path);
    return place && place.start <= offset && offset <= place.end;
  });
  return inner ? stateAt(source, inner, offset) : outer;
}
