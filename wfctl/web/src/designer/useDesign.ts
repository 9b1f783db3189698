// The state that the chart, the panel and the text share. The text is the truth.

import { useEffect, useRef, useState } from "react";
import { Refused } from "./edits";
import { edited, type History, redone, undone } from "./history";
import { type Outline, outlineOf } from "./outline";
import type { Editing, Selection } from "./panel/editing";
import { Draft } from "./text/Draft";
import { type Path, Unsafe } from "./text/values";

interface Reading {
  draft: Draft;
  outline: Outline;
}

export interface Design extends Editing {
  /** The text as of the last pause in typing. If it is no YAML, `draft` is the last that was. */
  settled: string;
  selection: Selection;
  shown?: { line: number; takesFocus?: boolean };
  /** Why the last edit was not made. */
  refusal?: string;
  setText: (text: string, isTyped?: boolean) => void;
  showLine: (line: number) => void;
  /** Selects without scrolling the text. */
  point: (selection: Selection) => void;
  undo: () => void;
  redo: () => void;
}

function readingOf(draft: Draft): Reading {
  return { draft, outline: outlineOf(draft) };
}

function lineOf(draft: Draft, path: Path): number {
  const place = draft.placeOf(path);
  return place
    ? draft.text.slice(0, place.start).split("\n").length
    : path.length > 0
      ? lineOf(draft, path.slice(0, -1))
      : 1;
}

export function useDesign(first: History): Design {
  const [history, setHistory] = useState(first);
  const [reading, setReading] = useState(() => ({ ...readingOf(new Draft(first.text)), settled: first.text }));
  const [selection, point] = useState<Selection>({ state: null });
  const [shown, setShown] = useState<Design["shown"]>();
  const [refusal, setRefusal] = useState<string>();
  const latest = useRef(reading.draft);
  const read = (draft: Draft): void => {
    latest.current = draft;
    setReading((last) => ({ ...(draft.value ? readingOf(draft) : last), settled: draft.text }));
  };
  useEffect(() => {
    if (history.text === latest.current.text) return;
    const pause = history.typedAt === undefined ? 0 : Math.min(80 + history.text.length / 200, 600);
    const timer = setTimeout(() => read(new Draft(history.text)), pause);
    return () => clearTimeout(timer);
  }, [history]);
  const selectIn = ({ draft, outline }: Reading, next: Selection): void => {
    const state = outline.byName.get(next.state);
    point(next);
    setShown({ line: lineOf(draft, (state?.links.find((it) => it.id === next.link) ?? state)?.path ?? []) });
  };
  const change: Design["change"] = (edit) => {
    try {
      if (!latest.current.value) throw new Unsafe("The text is not valid YAML");
      const outcome = edit(latest.current);
      const [draft, next] = Array.isArray(outcome) ? outcome : [outcome];
      setHistory((last) => edited(last, draft.text));
      read(draft);
      setRefusal(undefined);
      if (next) selectIn(readingOf(draft), next);
    } catch (error) {
      if (!(error instanceof Unsafe || error instanceof Refused)) throw error;
      setRefusal(`${error.message}.${error instanceof Unsafe ? " Make this change in the text." : ""}`);
    }
  };
  const step = (move: (history: History) => History): void => {
    setHistory(move);
    setRefusal(undefined);
  };
  return {
    ...reading,
    history,
    selection,
    shown,
    refusal,
    change,
    point,
    select: (next) => {
      setRefusal(undefined);
      selectIn(reading, next);
    },
    setText: (text, isTyped) => step((last) => edited(last, text, isTyped ? Date.now() : undefined)),
    showLine: (line) => setShown({ line, takesFocus: true }),
    showInText: (path) => setShown({ line: lineOf(reading.draft, path), takesFocus: true }),
    undo: () => step(undone),
    redo: () => step(redone),
  };
}
