// The designer's screen: a new or a stored workflow, as a chart, a panel and a text.

import "./designer.css";
import { type ReactNode, use, useEffect, useMemo, useState } from "react";
import { address, go, useParams } from "../address";
import { useRow } from "../api";
import { MeContext } from "../rights";
import { Empty, Fault, Loaded, Page } from "../ui/layout";
import { Status } from "../ui/values";
import { Canvas, type Connecting } from "./Canvas";
import { Commands } from "./Commands";
import { Editor } from "./Editor";
import { addLink } from "./edits";
import { type Finding, findingsByState, isMasked, useFindings } from "./findings";
import { type Base, type History, Keeper } from "./history";
import { stateAt, workflowName } from "./outline";
import { EditingContext } from "./panel/editing";
import { LinkPanel } from "./panel/LinkPanel";
import { StatePanel } from "./panel/StatePanel";
import { Play, useSimulation } from "./play/Play";
import type { Item, Script } from "./play/script";
import { type Design, useDesign } from "./useDesign";

const BLANK = "name: new_workflow\nstates: {}\n";
const MOST_LISTED = 50;

function Findings({ findings, showLine }: { findings: Finding[]; showLine: Design["showLine"] }): ReactNode {
  return (
    <ul className="findings" aria-label="Findings">
      {findings.slice(0, MOST_LISTED).map(({ severity, line, message, hint }, place) => (
        <li key={place}>
          <button type="button" className="quiet" onClick={() => showLine(line)}>
            <Status of={severity}>line {line}</Status>
            <span>
              {message} <span className="muted">{hint}</span>
            </span>
          </button>
        </li>
      ))}
    </ul>
  );
}

function useKeys(design: Design, cancel: () => void): void {
  useEffect(() => {
    const listen = (event: KeyboardEvent): void => {
      const key = event.key.toLowerCase();
      if (key === "escape") cancel();
      // An input has an undo of its own, for what is being typed there.
      const isOwn = (event.target as Element).closest("input:not([type=checkbox]), textarea, dialog");
      if (isOwn || !(event.ctrlKey || event.metaKey) || !["z", "y"].includes(key)) return;
      event.preventDefault();
      (key === "y" || event.shiftKey ? design.redo : design.undo)();
    };
    addEventListener("keydown", listen);
    return () => removeEventListener("keydown", listen);
  });
}

/** Saving under a new name changes the address, which builds the page anew. This goes on to the new page. */
let handedOver: { base: Base; history: History; script: Script; isPlaying: boolean; share: string } | undefined;

function Workbench({ keyOf, stored }: { keyOf: (name?: string) => string; stored?: Base }): ReactNode {
  const [keeper] = useState(() => new Keeper(keyOf(stored?.name)));
  const [handed] = useState(handedOver?.base.name === stored?.name ? handedOver : undefined);
  const kept = keeper.found?.text === stored?.source ? undefined : keeper.found;
  const [base, setBase] = useState(handed?.base ?? (kept ? kept.base : stored));
  const design = useDesign(handed?.history ?? { text: kept?.text ?? stored?.source ?? BLANK, past: [], future: [] });
  const { draft, outline, selection, settled, history } = design;
  const [isPlaying, setPlaying] = useState(handed?.isPlaying ?? false);
  const [script, setScript] = useState<Script>(handed?.script ?? { items: [] });
  const { items } = script;
  const setItems = (next: Item[]): void => setScript({ items: next, lastStart: next[0] ?? script.lastStart });
  const [[connecting, setConnecting], [isKept, setKept]] = [useState<Connecting>(), useState(true)];
  const [share, setShare] = useState(handed?.share ?? "both");
  const { findings, isCurrent, error } = useFindings(settled);
  const simulation = useSimulation(settled, items, isPlaying);
  const byState = useMemo(() => findingsByState(draft, outline, findings), [draft, outline, findings]);
  const isChanged = history.text !== (base?.source ?? BLANK);
  useEffect(
    () => setKept(keeper.keep(isChanged ? { text: history.text, base } : undefined)),
    [keeper, isChanged, history.text, base],
  );
  useEffect(() => {
    handedOver = undefined;
    return keeper.watch();
  }, [keeper]);
  useKeys(design, () => setConnecting(undefined));

  const pick = (state: string | null): void => {
    const source = connecting?.source;
    setConnecting(connecting && source === undefined && state !== null ? { source: state } : undefined);
    if (source === undefined || state === null) design.select({ state });
    else
      design.change((before) => {
        const [next, link] = addLink(before, source, state);
        return [next, { state: source, link }];
      });
  };
  const onSaved = (saved: Base): void => {
    setBase(saved);
    keeper.finish(keyOf(saved.name), history);
    if (saved.name === stored?.name) return;
    handedOver = { base: saved, history, script, isPlaying, share };
    go(address("designer", { name: saved.name }));
  };
  const discard = (): void => {
    setBase(stored);
    design.setText(stored?.source ?? BLANK);
  };
  const state = outline.byName.get(selection.state) ?? outline.top;
  const link = state.links.find((it) => it.id === selection.link);
  const isBroken = settled !== draft.text || !draft.value;
  const errors = findings.filter((it) => it.severity === "error").length;
  const obstacle =
    (isMasked(outline) &&
      "This copy has stars in place of the owner's secrets, so it cannot be saved until you replace them.") ||
    (errors > 0 && "Mend the errors first.") ||
    ((!isCurrent || settled !== history.text) && "It is being checked.");
  const name = workflowName(outline);
  return (
    <Page
      title={name || "Designer"}
      trail={stored ? [["Workflow", address("workflow", { name: stored.name })]] : []}
      status={
        <Status of={isChanged ? "warning" : "plain"}>
          {isChanged
            ? isKept
              ? "draft"
              : "draft, too large to outlast a reload"
            : base
              ? `version ${base.version}`
              : "new"}
        </Status>
      }
      actions={
        <>
          <select className="menu" aria-label="View" value={share} onChange={(event) => setShare(event.target.value)}>
            <option value="both">Chart and text</option>
            <option value="only-chart">Chart</option>
            <option value="only-text">Text</option>
          </select>
          <Commands
            design={design}
            name={name}
            base={base}
            obstacle={obstacle}
            discard={isChanged ? discard : undefined}
            onSaved={onSaved}
          />
        </>
      }
    >
      <EditingContext value={design}>
        {isMasked(outline) && <p className="banner">{obstacle}</p>}
        <div className={`workbench ${share}`}>
          <Canvas
            selection={selection}
            findings={byState}
            active={(isPlaying && !simulation.error && simulation.data?.[items.length - 1]?.states) || []}
            connecting={connecting}
            setConnecting={setConnecting}
            onPick={pick}
          />
          <section className="card side" aria-label="Panel">
            <div className="tabs" role="tablist">
              {["Properties", "Play"].map((tab) => (
                <button
                  key={tab}
                  type="button"
                  role="tab"
                  aria-selected={isPlaying === (tab === "Play")}
                  onClick={() => setPlaying(tab === "Play")}
                >
                  {tab}
                </button>
              ))}
            </div>
            {design.refusal && <Fault error={new Error(design.refusal)} />}
            {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
            <div className="padded" tabIndex={0}>
              {isPlaying ? (
                <Play text={settled} outline={outline} script={script} setItems={setItems} simulation={simulation} />
              ) : isBroken ? (
                <Empty title="The text is not valid YAML">Mend it or undo. The chart shows it as it last was.</Empty>
              ) : link ? (
                <LinkPanel link={link} />
              ) : (
                <StatePanel state={state} connect={() => setConnecting({ source: state.name })} />
              )}
            </div>
          </section>
          <section
            className="card text"
            aria-label="Text"
            aria-busy={!error && (!isCurrent || settled !== history.text)}
          >
            <Editor
              text={history.text}
              findings={findings}
              shown={design.shown}
              onType={(text) => design.setText(text, true)}
              onPoint={(offset) => design.point({ state: stateAt(draft, outline.top, offset).name })}
            />
            {error ? (
              <Fault error={error} />
            ) : (
              findings.length > 0 && <Findings findings={findings} showLine={design.showLine} />
            )}
          </section>
        </div>
      </EditingContext>
    </Page>
  );
}

export default function Designer(): ReactNode {
  const [{ name }, me] = [useParams(), use(MeContext)];
  const stored = useRow<Base>("newest", { workflow: name });
  const keyOf = (workflow?: string): string => JSON.stringify([me?.database, me?.role, workflow]);
  if (!me?.may_define || me.readOnly || (name !== undefined && stored.data === null)) {
    return (
      <Page title="Designer">
        <Empty
          title={me?.may_define && !me.readOnly ? "There is no such workflow" : "You cannot define workflows here"}
        >
          Designing takes the privilege CREATE on the database, a console that is not read-only, and for a stored
          workflow the privilege read.
        </Empty>
      </Page>
    );
  }
  // What was read on an earlier visit may be out of date.
  const fresh = stored.isFetchedAfterMount ? stored : ({ error: null } as typeof stored);
  return <Loaded query={fresh}>{(found) => <Workbench keyOf={keyOf} stored={found ?? undefined} />}</Loaded>;
}
