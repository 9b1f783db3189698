// What wf_chart gives, as boxes and arrows.

import type { UseQueryResult } from "@tanstack/react-query";
import { useRow } from "../api";
import type { Arrow, Box } from "./layout";

export interface State {
  name: string;
  type: "atomic" | "super" | "parallel" | "final" | "choice" | "history";
  parent: string | null;
  initial: string[];
  failure: boolean;
  details: string[];
  line: number;
}

export interface Transition {
  source: string | null;
  targets: string[];
  events: string[];
  guard: string | null;
  label: string;
  /** In the designer. */
  id?: string;
}

export interface Param {
  name: string;
  mode: string;
  type: string;
  secret: boolean;
}

export interface Chart {
  name: string;
  version: number;
  params: Param[];
  top: Omit<State, "name">;
  states: State[];
  transitions: Transition[];
}

export interface Step {
  event: string | null;
  kind: string;
  from_states: string[];
  to_states: string[];
}

export function useChart(
  workflow: string | undefined,
  version?: number | string | null,
): UseQueryResult<{ chart: Chart } | null> {
  return useRow("chart", { workflow, version }, { enabled: workflow !== undefined });
}

const TOP = "top";
const MOST_LINES = 5;

/** Names are users' text, so they get a prefix that no other id has. */
export function boxId(state: string | null): string {
  return state === null ? TOP : `state ${state}`;
}

export function stateOf(chart: Chart, id: string): State | undefined {
  return chart.states.find((state) => boxId(state.name) === id);
}

export function arrowId(source: string | null, target: string): string {
  return JSON.stringify([source, target]);
}

export function labelOf(chart: Chart, { label, source }: Transition): string {
  return (
    label || (chart.transitions.some((it) => it.source === source && it.events.length === 0 && it.guard) ? "else" : "")
  );
}

function few(lines: string[]): string[] {
  return lines.length > MOST_LINES
    ? [...lines.slice(0, MOST_LINES - 1), `and ${lines.length - MOST_LINES + 1} more`]
    : lines;
}

export function figuresOf(chart: Chart): { boxes: Box[]; arrows: Arrow[] } {
  const boxes: Box[] = [];
  const arrows: Arrow[] = [];
  const regions = new Set(chart.states.filter((it) => it.type === "parallel").map((it): string | null => it.name));
  if (chart.top.type === "parallel") regions.add(null);
  const addStart = (name: string | null, { initial }: Omit<State, "name">): void => {
    const id = `start of ${boxId(name)}`;
    if (initial.length > 0) boxes.push({ id, parent: name && boxId(name), shape: "dot", title: "", lines: [] });
    arrows.push(...initial.map((target) => ({ id: `${id} ${target}`, from: id, to: boxId(target), lines: [] })));
  };
  if (!regions.has(null)) addStart(null, chart.top);
  for (const state of chart.states) {
    const isDashed = state.type === "choice" || state.type === "history" || regions.has(state.parent);
    const shape = state.type === "final" ? "final" : isDashed ? "dashed" : "box";
    boxes.push({
      id: boxId(state.name),
      parent: state.parent && boxId(state.parent),
      shape,
      title: state.name,
      lines: few(state.details),
    });
    if (state.type === "super") addStart(state.name, state);
  }
  if (chart.top.details.length > 0 || chart.transitions.some((it) => it.source === null)) {
    boxes.push({ id: TOP, parent: null, shape: "dashed", title: "In any state", lines: few(chart.top.details) });
  }
  const legs = chart.transitions.flatMap((it) => it.targets.map((target) => ({ ...it, target })));
  for (const [id, same] of Map.groupBy(legs, (leg) => arrowId(leg.source, leg.target))) {
    const { source, target } = same[0] as (typeof legs)[number];
    arrows.push({
      id,
      from: boxId(source),
      to: boxId(target),
      lines: few(same.map((it) => labelOf(chart, it)).filter(Boolean)),
    });
  }
  return { boxes, arrows };
}

function matches(pattern: string, event: string): boolean {
  return (
    pattern === event || pattern === "*" || (pattern.endsWith(".*") && `${event}.`.startsWith(pattern.slice(0, -1)))
  );
}

/** History has only the ends of each step, so these are the transitions that could have led between them. */
export function pathOf(chart: Chart, steps: Step[]): { visited: Set<string>; taken: Set<string> } {
  const states = new Map(chart.states.map((state) => [state.name, state]));
  const lineage = (name: string | null): (string | null)[] =>
    name === null ? [null] : [name, ...lineage(states.get(name)?.parent ?? null)];
  const outgoing = Map.groupBy(chart.transitions, (it) => it.source);
  const [visited, taken] = [new Set(steps.flatMap((it) => it.to_states)), new Set<string>()];
  for (const step of steps.filter((it) => ["start", "event", "timer", "always"].includes(it.kind))) {
    const [entered, tried] = [new Set(step.to_states.flatMap(lineage)), new Set<string>()];
    const follow = (transition: Transition): boolean => {
      const reached = transition.targets.filter(reaches);
      for (const target of reached)
        taken
          .add(arrowId(transition.source, target))
          .add(arrowId(transition.source, target) + labelOf(chart, transition));
      return reached.length > 0;
    };
    const reaches = (name: string): boolean => {
      const state = states.get(name);
      if (entered.has(state?.type === "history" ? state.parent : name)) {
        visited.add(name);
        return true;
      }
      if (tried.has(name)) return false;
      tried.add(name);
      const goesOn = (outgoing.get(name) ?? []).some((it) => it.events.length === 0 && follow(it));
      if (goesOn) visited.add(name);
      return goesOn;
    };
    if (step.kind === "start") chart.top.initial.forEach(reaches);
    const isCaused = (it: Transition): boolean => it.events.some((pattern) => matches(pattern, step.event ?? ""));
    for (const source of new Set(step.from_states.flatMap(lineage))) {
      const candidates = outgoing.get(source) ?? [];
      const needsNoEvent = (it: Transition): boolean => it.events.every((event) => event.startsWith("done."));
      if (!candidates.filter(isCaused).some(follow) && !entered.has(source))
        candidates.filter(needsNoEvent).some(follow);
    }
  }
  return { visited, taken };
}

/** The events that people can send, from those states or from any. */
export function eventsOf(chart: Chart, active?: string[]): string[] {
  const open = chart.transitions.filter((it) => it.source === null || (active?.includes(it.source) ?? true));
  const names = open.flatMap((it) => it.events).map((event) => event.replace(/\.\*$/, ""));
  return [...new Set(names)].filter((event) => !/^(\*$|(done|error|wf)(\.|$))/.test(event));
}

export function restingStates(chart: Chart): string[] {
  return chart.states.filter((it) => it.type !== "history").map((it) => it.name);
}
