// Editing one list of a YAML definition as rows of inputs, or all of it as text. The text is what is saved.

import { Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { type Document, isAlias, isSeq, parseDocument, visit } from "yaml";
import { ShowSql, useChange } from "../../ui/Action";
import { Buttons, Dialog } from "../../ui/Dialog";
import { TextArea } from "../../ui/fields";
import { Fault } from "../../ui/layout";
import { useSettled } from "../../ui/useSettled";

export type Item = Record<string, unknown>;

export interface Column {
  label: string;
  example: string;
  read: (item: Item) => string;
  /** Gives the key of the item that it changes, and that key's new value. */
  write: (text: string, item: Item) => [string, unknown];
}

interface Props {
  title: string;
  name: string;
  source: string;
  operation: string;
  path: string[];
  noun: string;
  columns: Column[];
  blank: Item;
  preview: (source: string) => ReactNode;
}

function parse(text: string): Document {
  // This schema keeps every scalar as it was written.
  return parseDocument(text, { schema: "failsafe" });
}

/** None if the rows could not change it safely. */
function itemsOf(document: Document, path: string[]): Item[] | undefined {
  const list = document.errors.length === 0 && document.getIn(path);
  if (!isSeq(list)) return undefined;
  let isShared = false;
  visit(list, {
    Node: (_, node) => {
      isShared ||= isAlias(node) || node.anchor !== undefined;
    },
  });
  if (isShared) return undefined;
  const items: unknown[] = list.toJS(document);
  return items.every((it) => typeof it === "object" && it !== null) ? (items as Item[]) : undefined;
}

export function ListEditor({ title, name, source, operation, path, noun, columns, blank, preview }: Props): ReactNode {
  const [text, setText] = useState(source);
  // The inputs keep what is being typed, until rows move or the text is edited.
  const [revision, setRevision] = useState(0);
  const [saving, settled] = [useChange(operation, "Saved"), useSettled(text)];
  const document = parse(text);
  const items = itemsOf(document, path);
  const change = (edit: () => void): void => {
    edit();
    setText(document.toString({ lineWidth: 0, flowCollectionPadding: false }));
  };
  const rearrange = (edit: () => void): void => {
    change(edit);
    setRevision(revision + 1);
  };
  const flow = (value: unknown): unknown => document.createNode(value, { flow: true });
  const args = { name, source: text, seen: source };
  const isRenamed = document.errors.length === 0 && document.get("name") !== name;
  return (
    <Dialog title={title} isWide>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          saving.mutate(args);
        }}
      >
        {items && (
          <div className="plans" key={revision}>
            <div aria-hidden="true">
              {columns.map((it) => (
                <small key={it.label}>{it.label}</small>
              ))}
              <span />
            </div>
            {items.map((item, place) => (
              <div key={place}>
                {columns.map(({ label, example, read, write }) => (
                  <input
                    key={label}
                    aria-label={`${label} of ${noun} ${place + 1}`}
                    placeholder={example}
                    defaultValue={read(item)}
                    onChange={(event) => {
                      const [key, value] = write(event.target.value, item);
                      change(() => document.setIn([...path, place, key], flow(value)));
                    }}
                  />
                ))}
                <button
                  type="button"
                  className="quiet"
                  aria-label={`Delete ${noun} ${place + 1}`}
                  onClick={() => rearrange(() => document.deleteIn([...path, place]))}
                >
                  <Trash2 size={14} />
                </button>
              </div>
            ))}
            <p className="actions">
              <button
                type="button"
                onClick={() =>
                  rearrange(() => (document.getIn(path) as { items: unknown[] }).items.unshift(flow(blank)))
                }
              >{`Add a ${noun}`}</button>
              {noun === "plan" && <small>A day follows the first plan that matches it.</small>}
            </p>
          </div>
        )}
        <div className="split even">
          <TextArea
            label="Definition"
            rows={13}
            value={text}
            onChange={(event) => {
              setText(event.target.value);
              setRevision(revision + 1);
            }}
          />
          <section className="preview" aria-label="Preview">
            {isRenamed ? <Fault error={new Error(`its name must stay “${name}”`)} /> : preview(settled)}
          </section>
        </div>
        <ShowSql operation={operation} args={args} />
        {saving.error && <Fault error={saving.error} />}
        <Buttons>
          <button type="submit" className="primary" disabled={saving.isPending || isRenamed || text === source}>
            Save
          </button>
        </Buttons>
      </form>
    </Dialog>
  );
}
