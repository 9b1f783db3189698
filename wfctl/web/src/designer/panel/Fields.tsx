// Draws the fields of forms.ts for a part of the draft.

import { type ReactNode, useId, useState } from "react";
import { sentence } from "../../format";
import { Select } from "../../ui/fields";
import { freeName, oneOrMore, Refused, setField } from "../edits";
import type { Draft } from "../text/Draft";
import { fieldsOf, isTrue, itemsOf, namesOf, type Path, textOf, type Value, valueAt } from "../text/values";
import { type Given, Literal } from "../text/writing";
import { useEditing } from "./editing";
import { ACTIONS, type Field, type Variant } from "./forms";
import { Check, IconButton, InText, Menu, More, Text } from "./inputs";

/** A value, and the way to change it. `open` makes the map around it a real one, where text has stood for that. */
interface Slot {
  path: Path;
  value: Value | undefined;
  put: (draft: Draft, given: Given | undefined) => Draft;
  open: (draft: Draft) => Draft;
}

interface Props {
  field: Field;
  slot: Slot;
}

interface FieldsProps {
  path: Path;
  fields: Field[];
  shorthand?: string;
  /** It goes with its last key. */
  isOptional?: boolean;
  /** As for a slot. */
  open?: Slot["open"];
}

export function Fields({ path, fields, shorthand, isOptional, open = (it) => it }: FieldsProps): ReactNode {
  const { draft } = useEditing();
  const whole = draft.get(path);
  const isShort = typeof whole === "string";
  if ((isShort && !shorthand) || Array.isArray(whole)) return <InText label="" path={path} />;
  const slotOf = ({ key }: Field): Slot => ({
    path: [...path, key],
    value: isShort ? (key === shorthand ? whole : undefined) : fieldsOf(whole).get(key),
    open: (it) => (isShort ? open(it).wrap(path, shorthand as string) : open(it)),
    put: (it, given) =>
      given === undefined && isOptional
        ? it.prune([...path, key], path.length - 1)
        : setField(open(it), path, key, given, shorthand),
  });
  const drawn = (field: Field): ReactNode => <OneField key={field.key} field={field} slot={slotOf(field)} />;
  const { rare = [], usual = [] } = Object.groupBy(fields, (it) => (it.isRare ? "rare" : "usual"));
  const used = rare.filter((it) => slotOf(it).value != null);
  return (
    <>
      {usual.map(drawn)}
      {rare.length > 0 && (
        <More label={rare.length > 2 ? "More" : rare.map((it) => it.label).join(", ")} isUsed={used.length > 0}>
          {rare.map(drawn)}
        </More>
      )}
    </>
  );
}

function OneField({ field, slot }: Props): ReactNode {
  const { change } = useEditing();
  const { label, as, example } = field;
  const { value, path } = slot;
  const put = (given: Given | undefined): void => change((draft) => slot.put(draft, given));
  if (as === "group") {
    const inner = (
      <Fields
        path={path}
        fields={field.fields ?? []}
        shorthand={field.shorthand}
        isOptional={label !== ""}
        open={slot.open}
      />
    );
    return label ? <Group label={label}>{inner}</Group> : inner;
  }
  const Own = { map: Entries, actions: Actions, expression: Expression, guard: Guard, states: States }[as as string];
  if (Own) return <Own field={field} slot={slot} />;
  if (as === "names" || as === "list") {
    const names = namesOf(value);
    if (names.length !== itemsOf(value).length || names.some((it) => it.includes(",")))
      return <InText label={label} path={path} />;
    const split = (text: string): string[] => text.split(",").flatMap((it) => it.trim() || []);
    const commit = (text: string): void =>
      put(as === "list" && split(text).length > 0 ? split(text) : oneOrMore(split(text)));
    return <Text label={label} example={example} value={names.join(", ")} commit={commit} />;
  }
  if (value != null && typeof value !== "string") return <InText label={label} path={path} />;
  if (as === "flag") return <Check label={label} value={isTrue(value)} commit={(it) => put(it ? "true" : undefined)} />;
  if (as === "unflag")
    return (
      <Check label={label} value={value == null || isTrue(value)} commit={(it) => put(it ? undefined : "false")} />
    );
  if (Array.isArray(as)) {
    const options = [...new Set([...as, value ?? ""])].map((it): [string, string] => [it, it || "Default"]);
    return (
      <Select
        label={label}
        value={value ?? ""}
        options={options}
        onChange={(event) => put(event.target.value || undefined)}
      />
    );
  }
  return (
    <Text
      label={label}
      example={example}
      isCode={as === "sql"}
      value={value ?? ""}
      commit={(text) => put(text || undefined)}
    />
  );
}

export function Group({ label, children }: { label: string; children: ReactNode }): ReactNode {
  return (
    <fieldset className="group">
      <legend>{label}</legend>
      {children}
    </fieldset>
  );
}

function States({ field, slot }: Props): ReactNode {
  const { outline, change } = useEditing();
  const names = namesOf(slot.value);
  if (names.length > 1) return <OneField field={{ ...field, as: "names" }} slot={slot} />;
  const options = [...new Set([...outline.all.flatMap((it) => it.name ?? []), ...names])];
  return (
    <Select
      label={field.label}
      value={names[0] ?? ""}
      options={[["", "No state"], ...options]}
      onChange={({ target: { value } }) => change((draft) => slot.put(draft, value || undefined))}
    />
  );
}

const GUARD_MODES = { "": "SQL or a name", in: "In a state", not: "Not" };

function Guard({ field, slot }: Props): ReactNode {
  const [{ outline, change }, list] = [useEditing(), useId()];
  const [[mode, inner] = ["", slot.value], ...others] = fieldsOf(slot.value);
  if (others.length > 0 || !Object.hasOwn(GUARD_MODES, mode) || (inner != null && typeof inner !== "string"))
    return <InText label={field.label} path={slot.path} />;
  const put = (mode: string, text?: string): void =>
    change((draft) => slot.put(draft, text ? (mode ? { [mode]: text } : text) : undefined));
  const states = outline.all.flatMap((it) => it.name ?? []);
  const switchTo = (next: string): void =>
    put(next, next === "in" ? states[0] : (mode !== "in" && textOf(inner)) || "true");
  return (
    <div className="row">
      <Text
        label={field.label}
        example={field.example}
        isCode
        list={list}
        value={textOf(inner) ?? ""}
        commit={(text) => put(mode, text)}
      />
      <datalist id={list}>
        {(mode === "in" ? states : [...fieldsOf(outline.top.fields.get("guards")).keys()]).map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <select aria-label={`Kind of “${field.label}”`} value={mode} onChange={(event) => switchTo(event.target.value)}>
        {Object.entries(GUARD_MODES).map(([key, text]) => (
          <option key={key} value={key}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

function Expression({ field, slot }: Props): ReactNode {
  const { change } = useEditing();
  const { value, path } = slot;
  // The text cannot show the kind of an expression that is left out.
  const [emptySql, setEmptySql] = useState<string>();
  const literal = fieldsOf(value).size === 1 ? fieldsOf(value).get("literal") : undefined;
  if (Array.isArray(value) || (literal !== undefined && typeof literal !== "string"))
    return <InText label={field.label} path={path} />;
  const beginsAsText = field.isProse && value == null && emptySql !== JSON.stringify(path);
  const mode = literal !== undefined || beginsAsText ? "Text" : value instanceof Map ? "Fields" : "SQL";
  const text = literal ?? textOf(value) ?? "";
  const put = (given: Given | undefined): void => change((draft) => slot.put(draft, given));
  const asText = (words: string): Given | undefined =>
    words || !field.isProse ? { literal: new Literal(words) } : undefined;
  const switchTo = (next: string): void => {
    setEmptySql(next === "SQL" ? JSON.stringify(path) : undefined);
    put(next === "Text" ? asText(text) : next === "Fields" ? { field: text || "wf.key" } : text || undefined);
  };
  const modes = (
    <select aria-label={`Kind of “${field.label}”`} value={mode} onChange={(event) => switchTo(event.target.value)}>
      {["SQL", "Text", "Fields"].map((it) => (
        <option key={it}>{it}</option>
      ))}
    </select>
  );
  if (mode === "Fields")
    return (
      <Entries field={{ ...field, each: "expression", noun: "field", blank: "wf.key" }} slot={slot} more={modes} />
    );
  const commit = (typed: string): void =>
    literal !== undefined
      ? change((draft) => draft.set([...path, "literal"], new Literal(typed)))
      : put(mode === "Text" ? asText(typed) : typed || undefined);
  return (
    <div className="row">
      <Text
        label={field.label}
        example={mode === "SQL" ? "wf.data->>'name'" : ""}
        isCode={mode === "SQL"}
        value={text}
        commit={commit}
      />
      {modes}
    </div>
  );
}

function Entries({ field, slot, more }: Props & { more?: ReactNode }): ReactNode {
  const { change } = useEditing();
  const { label, noun = "", each = "text", fields, blank = "" } = field;
  const entries = fieldsOf(slot.value);
  if (slot.value != null && !(slot.value instanceof Map)) return <InText label={label} path={slot.path} />;
  const rename = (name: string, to: string): void =>
    change((draft) => {
      if (to === "" || entries.has(to)) throw new Refused(`Each ${noun} needs a name of its own`);
      return draft.rename([{ path: [...slot.path, name], to, isKey: true }]);
    });
  const entry = ([name, value]: [string, Value], place: number): ReactNode => {
    const path = [...slot.path, name];
    const remove = (draft: Draft): Draft =>
      entries.size === 1 && label ? slot.put(draft, undefined) : draft.remove(path, true);
    const put: Slot["put"] = (draft, given) => (given === undefined ? remove(draft) : draft.set(path, given));
    return (
      <fieldset key={place} className="entry" aria-label={`${sentence(noun)} ${name}`}>
        <div className="row">
          <Text label="Name" value={name} commit={(to) => rename(name, to)} />
          <IconButton icon="delete" label={`Delete ${noun} ${name}`} onClick={() => change(remove)} />
        </div>
        {fields ? (
          <Fields path={path} fields={fields} />
        ) : (
          <OneField field={{ key: name, label: "Value", as: each }} slot={{ path, value, put, open: (it) => it }} />
        )}
      </fieldset>
    );
  };
  const add = (): void =>
    change((draft) => slot.open(draft).set([...slot.path, freeName(noun, (it) => entries.has(it))], blank));
  const body = (
    <>
      {[...entries].map(entry)}
      <p className="row">
        <button type="button" onClick={add}>{`Add ${/^[aeiou]/.test(noun) ? "an" : "a"} ${noun}`}</button>
        {more}
      </p>
    </>
  );
  return label ? <Group label={label}>{body}</Group> : body;
}

export function variantOf(variants: Variant[], value: Value | undefined): Variant | undefined {
  return variants.find((it) => valueAt(value, it.sign) !== undefined);
}

function Actions({ field, slot }: Props): ReactNode {
  const { outline, change } = useEditing();
  const items = itemsOf(slot.value, slot.path);
  const named = new Map([...fieldsOf(outline.top.fields.get("actions")).keys()].map((name) => [`Run ${name}`, name]));
  const add = (label: string): void => {
    const chosen = ACTIONS.find((it) => it.label === label);
    change((draft) =>
      slot
        .open(draft)
        .append(slot.path, chosen ? { [chosen.sign[0] as string]: chosen.blank } : (named.get(label) as string)),
    );
  };
  return (
    <Group label={field.label}>
      {items.map(({ value, path }, place) => {
        const variant = variantOf(ACTIONS, value);
        const title = variant?.label ?? `Run ${textOf(value) ?? ""}`;
        return (
          <fieldset key={place} className="entry" aria-label={title}>
            <div className="row">
              <strong>{title}</strong>
              {place > 0 && (
                <IconButton
                  icon="earlier"
                  label="Run earlier"
                  onClick={() => change((it) => it.swap(slot.path, place - 1))}
                />
              )}
              <IconButton
                icon="delete"
                label="Delete the action"
                onClick={() => change((it) => (items.length > 1 ? it.remove(path, true) : slot.put(it, undefined)))}
              />
            </div>
            {variant ? (
              <Fields path={path} fields={variant.fields} />
            ) : (
              typeof value !== "string" && <InText label="" path={path} />
            )}
          </fieldset>
        );
      })}
      <Menu label="Add an action" options={[...ACTIONS.map((it) => it.label), ...named.keys()]} choose={add} />
    </Group>
  );
}
