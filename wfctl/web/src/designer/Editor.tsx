// The text. CodeMirror knows one kind of line break, so its changes are carried over to the text as it really is.

import { autocompletion, type CompletionContext, type CompletionResult } from "@codemirror/autocomplete";
import { defaultKeymap, indentWithTab } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { lintGutter, setDiagnostics } from "@codemirror/lint";
import { searchKeymap } from "@codemirror/search";
import { Annotation, type ChangeSet, EditorState } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { type ReactNode, useEffect, useRef } from "react";
import { suggestions } from "./completion";
import type { Finding } from "./findings";

interface Props {
  text: string;
  findings: Finding[];
  /** Each new object scrolls to its line. */
  shown?: { line: number; takesFocus?: boolean };
  onType: (text: string) => void;
  /** The cursor has been put at that offset. */
  onPoint: (offset: number) => void;
}

const FROM_OUTSIDE = Annotation.define<true>();

const THEME = EditorView.theme({
  "&": { height: "100%", fontSize: "12px" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.55" },
  ".cm-content": { caretColor: "var(--text)" },
  ".cm-gutters": { background: "var(--surface)", color: "var(--muted)", border: "none" },
  ".cm-activeLine": { background: "color-mix(in srgb, var(--busy-soft) 60%, transparent)" },
  ".cm-tooltip, .cm-panels": { background: "var(--surface)", color: "var(--text)", border: "1px solid var(--line)" },
  ".cm-tooltip-autocomplete ul li[aria-selected]": { background: "var(--solid)" },
  ".cm-button, .cm-textfield": { background: "var(--surface)" },
  ".cm-lint-marker": { content: "none", width: "8px", height: "8px", margin: "5px 0", borderRadius: "4px" },
  ".cm-lint-marker-error": { content: "none", background: "var(--bad)" },
  ".cm-lint-marker-warning": { content: "none", background: "var(--warn)" },
  // Its own marks are data: images, which the content security policy forbids.
  ".cm-lintRange-error": { backgroundImage: "none", textDecoration: "underline wavy var(--bad)" },
  ".cm-lintRange-warning": { backgroundImage: "none", textDecoration: "underline wavy var(--warn)" },
});

const COLOURS = HighlightStyle.define([
  { tag: tags.definition(tags.propertyName), color: "var(--accent)" },
  { tag: tags.string, color: "var(--good)" },
  { tag: tags.labelName, color: "var(--warn)" },
  { tag: [tags.comment, tags.punctuation], color: "var(--muted)" },
]);

function complete(context: CompletionContext): CompletionResult | null {
  const [word, text] = [context.matchBefore(/[\p{L}\d_]*/u), context.state.doc.toString()];
  if (!word || (!word.text && !context.explicit)) return null;
  const end = word.to + text.slice(word.to, word.to + 200).search(/[^\p{L}\d_]|$/u);
  return { from: word.from, options: suggestions(text, word.from, end), validFor: /^[\p{L}\d_]*$/u };
}

function realOffset(text: string, offset: number): number {
  let real = offset;
  for (const { index } of text.matchAll(/\r\n/g)) {
    if (index >= real) break;
    real += 1;
  }
  return real;
}

function withChanges(text: string, changes: ChangeSet): string {
  const [parts, lineBreak] = [[] as string[], text.match(/\r?\n/)?.[0] ?? "\n"];
  let done = 0;
  changes.iterChanges((start, end, _start, _end, inserted) => {
    parts.push(text.slice(done, realOffset(text, start)), inserted.sliceString(0, undefined, lineBreak));
    done = realOffset(text, end);
  });
  return parts.join("") + text.slice(done);
}

/** The least that makes the one text the other, so that the cursor and the scrolling stay. */
function difference(old: string, next: string): { from: number; to: number; insert: string } {
  let [from, rest] = [0, 0];
  const most = Math.min(old.length, next.length);
  while (from < most && old[from] === next[from]) from++;
  while (from + rest < most && old.at(-1 - rest) === next.at(-1 - rest)) rest++;
  return { from, to: old.length - rest, insert: next.slice(from, next.length - rest) };
}

export function Editor(props: Props): ReactNode {
  const [host, view, latest] = [useRef<HTMLDivElement>(null), useRef<EditorView>(null), useRef(props)];
  const { text, findings, shown } = props;
  latest.current = props;
  // Typing can be ahead of the page, which then still hands back what was typed before.
  const typed = useRef({ text, unseen: [] as string[] });
  useEffect(() => {
    const listener = EditorView.updateListener.of((update) => {
      const [{ onType, onPoint }, own] = [latest.current, typed.current];
      if (update.transactions.some((it) => it.annotation(FROM_OUTSIDE))) return;
      if (update.docChanged) {
        own.text = withChanges(own.text, update.changes);
        own.unseen.push(own.text);
        onType(own.text);
      } else if (update.selectionSet) onPoint(realOffset(own.text, update.state.selection.main.head));
    });
    const extensions = [
      [lineNumbers(), lintGutter(), highlightActiveLine(), THEME, syntaxHighlighting(COLOURS), yaml(), listener],
      [
        autocompletion({ override: [complete], icons: false }),
        keymap.of([...defaultKeymap, ...searchKeymap, indentWithTab]),
      ],
      EditorView.contentAttributes.of({ "aria-label": "The definition. Escape and then Tab leaves it", tabindex: "0" }),
    ];
    // Only in a shadow root does it add its styles in a way that the content security policy allows.
    const root = host.current?.shadowRoot ?? host.current?.attachShadow({ mode: "open" });
    view.current = new EditorView({
      state: EditorState.create({ doc: latest.current.text, extensions }),
      parent: root,
      root,
    });
    return () => view.current?.destroy();
  }, [host, view, latest]);
  useEffect(() => {
    const place = typed.current.unseen.lastIndexOf(text);
    if (place >= 0) return void typed.current.unseen.splice(0, place + 1);
    typed.current = { text, unseen: [] };
    const changes = difference(view.current?.state.doc.toString() ?? "", text.replace(/\r\n?/g, "\n"));
    if (changes.from < changes.to || changes.insert)
      view.current?.dispatch({ changes, annotations: FROM_OUTSIDE.of(true) });
  }, [text, view]);
  useEffect(() => {
    const state = view.current?.state;
    if (!state) return;
    const marks = findings.map(({ line, column_no, severity, message, hint }) => {
      const { from, to, text } = state.doc.line(Math.min(Math.max(line, 1), state.doc.lines));
      const start = Math.min(from + [...text].slice(0, column_no - 1).join("").length, to);
      const length = text.slice(start - from + 1).search(/[,}\]]|:\s|:?$/) + 1;
      return {
        from: start,
        to: Math.min(start + length, to),
        severity,
        message: [message, hint].filter(Boolean).join(". "),
      };
    });
    view.current?.dispatch(setDiagnostics(state, marks));
  }, [findings, view]);
  useEffect(() => {
    const editor = view.current;
    if (!editor || !shown) return;
    const { from } = editor.state.doc.line(Math.min(Math.max(shown.line, 1), editor.state.doc.lines));
    editor.dispatch({ selection: { anchor: from }, annotations: FROM_OUTSIDE.of(true) });
    // The page itself stays where it is.
    editor.scrollDOM.scrollTop = editor.lineBlockAt(from).top - 40;
    if (shown.takesFocus) editor.focus();
  }, [shown, view]);
  return <div className="editor" ref={host} />;
}
