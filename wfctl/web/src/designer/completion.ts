// What can be typed at a place: the schema's keys and words, and the draft's states, guards and actions.

import schema from "../../../../schema/definition.schema.json" with { type: "json" };
import { type Outline, outlineOf } from "./outline";
import { Source } from "./text/source";
import { fieldsOf, type Path, type Value } from "./text/values";

interface Shape {
  $ref?: string;
  anyOf?: Shape[];
  items?: Shape;
  properties?: Record<string, Shape>;
  additionalProperties?: Shape | boolean;
  enum?: string[];
  type?: string | string[];
  description?: string;
}

export interface Suggestion {
  label: string;
  apply?: string;
  info?: string;
  type: string;
}

const MARK = "\ue000";
const STATE_KEYS = ["initial", "target", "in", "compensate"];

/** It, and all that it may also be. */
function forms(shape: Shape, seen = new Set<Shape>()): Shape[] {
  if (seen.has(shape)) return [];
  seen.add(shape);
  const named = shape.$ref
    ?.split("/")
    .slice(1)
    .reduce((it: object, key) => (it as Record<string, object>)[key] ?? {}, schema);
  return [shape, ...[named ?? [], shape.anyOf ?? [], shape.items ?? []].flat().flatMap((it) => forms(it, seen))];
}

function shapesAt(path: Path): Shape[] {
  const step = (shapes: Shape[], key: string): Shape[] =>
    shapes.flatMap(({ properties = {}, additionalProperties: other }) => {
      const inner = Object.hasOwn(properties, key) ? properties[key] : other;
      return typeof inner === "object" ? forms(inner) : [];
    });
  return path.filter((key) => typeof key === "string").reduce(step, forms(schema as Shape));
}

function findMark(value: Value, path: Path): { path: Path; isKey: boolean } | undefined {
  if (value === MARK) return { path, isKey: false };
  for (const [key, inner] of Array.isArray(value) ? value.entries() : fieldsOf(value)) {
    const found = key === MARK ? { path, isKey: true } : findMark(inner, [...path, key]);
    if (found) return found;
  }
}

function keysAt(source: Source, path: Path): Suggestion[] {
  const known = new Map(shapesAt(path).flatMap((it) => Object.entries(it.properties ?? {})));
  const fresh = [...known].filter(([key]) => !fieldsOf(source.get(path)).has(key));
  return fresh.map(([key, it]) => ({ label: key, apply: `${key}: `, info: it.description, type: "property" }));
}

function wordsAt({ top, all }: Outline, path: Path): Suggestion[] {
  const shapes = shapesAt(path);
  const is = (...names: string[]): boolean => shapes.some((it) => names.includes(it.$ref?.split("/").at(-1) ?? ""));
  const isState =
    is("transitions", "error_transitions") ||
    (shapes.length > 0 && STATE_KEYS.includes(`${path.findLast((it) => typeof it === "string")}`));
  const named = (key: string): string[] => [...fieldsOf(top.fields.get(key)).keys()];
  const labelled = (type: string, labels: string[]): Suggestion[] => labels.map((label) => ({ label, type }));
  return [
    ...labelled("class", isState ? all.flatMap((it) => it.name ?? []) : []),
    ...labelled("function", [...(is("guard") ? named("guards") : []), ...(is("actions") ? named("actions") : [])]),
    ...labelled(
      "keyword",
      shapes.flatMap((it) => it.enum ?? (it.type === "boolean" ? ["true", "false"] : [])),
    ),
  ];
}

/** For the word between those offsets, which may be empty. */
export function suggestions(text: string, start: number, end: number): Suggestion[] {
  const [before, after] = [text.slice(0, start), text.slice(end)];
  const isAlone = /(^|\n) *$/.test(before) && !after.startsWith(":");
  const source = new Source(before + MARK + (isAlone ? ": " : "") + after);
  const found = source.value && findMark(source.value, []);
  if (!found) return [];
  if (found.isKey) return keysAt(source, found.path);
  // An item of a list may go on to be a map.
  return [...wordsAt(outlineOf(source), found.path), ...(/- +$/.test(before) ? keysAt(source, found.path) : [])];
}
