// What a YAML text means. Scalars stay text, which keeps every digit.

export type Value = string | null | Value[] | Fields;
export type Fields = Map<string, Value>;
export type Path = (string | number)[];

/** An edit that could change more than it should. Its message says why. */
export class Unsafe extends Error {}

export const NULL_WORDS = /^(|~|null|Null|NULL)$/;

export function fieldsOf(value: Value | undefined): Fields {
  return value instanceof Map ? value : new Map();
}

export function textOf(value: Value | undefined): string | undefined {
  return typeof value === "string" ? value : undefined;
}

export function isTrue(value: Value | undefined): boolean {
  return /^(true|True|TRUE)$/.test(textOf(value) ?? "");
}

export function valueAt(root: Value | undefined, path: Path): Value | undefined {
  const step = (value: Value | undefined, key: string | number): Value | undefined =>
    typeof key === "string" ? fieldsOf(value).get(key) : Array.isArray(value) ? value[key] : undefined;
  return path.reduce(step, root);
}

/** A single item stands for a list of one, and nothing for an empty list. */
export function itemsOf(value: Value | undefined, path: Path = []): { value: Value; path: Path }[] {
  if (Array.isArray(value)) return value.map((it, place) => ({ value: it, path: [...path, place] }));
  return value == null ? [] : [{ value, path }];
}

export function namesOf(value: Value | undefined): string[] {
  return itemsOf(value).flatMap((it) => textOf(it.value) ?? []);
}

/** A copy with another value at that path. Nothing removes what is there. */
export function withValue(root: Value | undefined, [key, ...rest]: Path, value: Value | undefined): Value | undefined {
  if (key === undefined) return value;
  const inner = withValue(valueAt(root, [key]), rest, value);
  if (typeof key === "number") return (root as Value[]).toSpliced(key, 1, ...(inner === undefined ? [] : [inner]));
  const fields = new Map(fieldsOf(root));
  if (inner === undefined) fields.delete(key);
  else fields.set(key, inner);
  return fields;
}

export function areEqual(one: Value | undefined, other: Value | undefined): boolean {
  if (Array.isArray(one) && Array.isArray(other))
    return one.length === other.length && one.every((it, place) => areEqual(it, other[place]));
  if (one instanceof Map && other instanceof Map)
    return one.size === other.size && [...one].every(([key, it]) => areEqual(it, other.get(key)));
  return one === other;
}
