// The chart of a draft, and the tools that act on it.

import { type ReactNode, useMemo, useState } from "react";
import { arrowId, boxId, figuresOf, labelOf } from "../chart/chart";
import { Graph, type Mark } from "../chart/Graph";
import { plural } from "../format";
import { Empty } from "../ui/layout";
import { chartOf, shownFor, type View } from "./drawing";
import { addState, freeName, type Kind } from "./edits";
import type { Finding } from "./findings";
import { canHoldStates, isInside, type State } from "./outline";
import { type Selection, useEditing } from "./panel/editing";
import { KINDS } from "./panel/StatePanel";

/** While a transition is being drawn: its source, once that has been clicked. */
export type Connecting = { source?: string | null } | undefined;

interface Props {
  selection: Selection;
  findings: Map<State, Finding[]>;
  /** The leaves of a simulation. */
  active: string[];
  connecting: Connecting;
  setConnecting: (connecting: Connecting) => void;
  onPick: (state: string | null) => void;
}

function Tools({
  selected,
  view,
  setView,
  connecting,
  setConnecting,
}: { selected: State; view: View; setView: (view: View) => void } & Pick<
  Props,
  "connecting" | "setConnecting"
>): ReactNode {
  const { outline, change } = useEditing();
  // A state gets its first child through "Add inside", and its others also by being selected.
  const isHome = selected.children.length > 0 || selected.type === "parallel" || selected.parent === null;
  const add = (home: State, kind: Kind): void => {
    const stem = kind === "plain" ? (home.type === "parallel" ? "region" : "state") : kind;
    const name = freeName(stem, (it) => outline.byName.has(it));
    change((draft) => [addState(draft, home.name, name, kind), { state: name }]);
  };
  const { name } = selected;
  const toggled = (state: string): Set<string> =>
    new Set(view.folded.has(state) ? [...view.folded].filter((it) => it !== state) : [...view.folded, state]);
  return (
    <div className="tools" role="toolbar" aria-label="Add to the chart">
      {KINDS.map(([kind, label]) => (
        <button key={kind} type="button" onClick={() => add(isHome ? selected : (selected.parent as State), kind)}>
          + {label}
        </button>
      ))}
      <button type="button" disabled={name === null || !canHoldStates(selected)} onClick={() => add(selected, "plain")}>
        + State inside
      </button>
      <button
        type="button"
        aria-pressed={connecting !== undefined}
        onClick={() => setConnecting(connecting ? undefined : {})}
      >
        + Transition
      </button>
      {name !== null && selected.children.length > 0 && (
        <button type="button" onClick={() => setView({ ...view, folded: toggled(name) })}>
          {view.folded.has(name) ? "Unfold" : "Fold"}
        </button>
      )}
      <button
        type="button"
        title="Lay it out the other way"
        onClick={() => setView({ ...view, isUpright: !view.isUpright })}
      >
        Turn
      </button>
      <output>{connecting && (connecting.source === undefined ? "Click its source" : "Click its target")}</output>
    </div>
  );
}

export function Canvas({ selection, findings, active, connecting, setConnecting, onPick }: Props): ReactNode {
  const { outline, select } = useEditing();
  const [wanted, setView] = useState<View>({ folded: new Set() });
  const regions = outline.top.type === "parallel" ? outline.top.children.map((it) => it.name as string) : [];
  const region = regions.find((it) => it === wanted.region);
  const view = useMemo(() => ({ ...wanted, region }), [wanted, region]);
  const chart = useMemo(() => chartOf(outline, view), [outline, view]);
  const figures = useMemo(() => figuresOf(chart), [chart]);
  const states = useMemo(() => new Map(outline.all.map((it) => [boxId(it.name), it])), [outline]);
  const faults = Map.groupBy([...findings], ([state]) => shownFor(outline, view, state.name));
  const leaves = active.map((name) => outline.byName.get(name));
  const mark = (id: string): Mark => {
    const state = states.get(id);
    const own = faults.get(state)?.flatMap(([, all]) => all) ?? [];
    const isPicked =
      state !== undefined &&
      state.name === (connecting ? connecting.source : selection.link ? undefined : selection.state);
    if (state?.name && leaves.some((leaf) => isInside(leaf, state)))
      return { isPicked, isInFocus: leaves[0] === state, tone: "busy", meaning: "active" };
    const isInFocus = isPicked && leaves.length === 0;
    if (own.length === 0 || !state) return { isPicked, isInFocus };
    return {
      isPicked,
      isInFocus,
      tone: own.some((it) => it.severity === "error") ? "bad" : "warn",
      badge: `${own.length}`,
      meaning: plural(own.length, "finding"),
    };
  };
  const legs = chart.transitions.flatMap((it) =>
    it.targets.map((target) => ({ ...it, arrow: arrowId(it.source, target) })),
  );
  const picked = legs.filter((it) => it.id !== undefined && it.id === selection.link);
  const pickArrow = (arrow: string, line?: string): void => {
    const same = legs.filter((it) => it.arrow === arrow);
    const id = (same.find((it) => labelOf(chart, it) === line) ?? same[0])?.id;
    const source = outline.all.find((state) => state.links.some((it) => it.id === id));
    if (source) select({ state: source.name, link: id });
  };
  return (
    <section className="card chart" aria-label="Chart">
      <Tools
        selected={outline.byName.get(selection.state) ?? outline.top}
        view={view}
        setView={setView}
        connecting={connecting}
        setConnecting={setConnecting}
      />
      {regions.length > 0 && (
        <div className="tabs" role="tablist" aria-label="Regions">
          {[undefined, ...regions].map((name) => (
            <button
              key={name ?? ""}
              type="button"
              role="tab"
              aria-selected={name === region}
              onClick={() => setView({ ...view, region: name })}
            >
              {name ?? "All regions"}
            </button>
          ))}
        </div>
      )}
      {figures.boxes.length === 0 ? (
        <Empty title="No states yet">Add one with the buttons above.</Empty>
      ) : (
        <Graph
          name={`The states of ${chart.name}`}
          {...figures}
          direction={view.isUpright ? "DOWN" : "RIGHT"}
          mark={mark}
          taken={new Set(picked.flatMap((it) => [it.arrow, it.arrow + labelOf(chart, it)]))}
          onPick={(id) => onPick(states.get(id ?? "")?.name ?? null)}
          onPickArrow={pickArrow}
        />
      )}
    </section>
  );
}
