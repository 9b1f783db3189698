// A YAML text, with where each of its values stands.

import { isAlias, isMap, isScalar, isSeq, type Node, type Pair, parseDocument, type YAMLMap, type YAMLSeq } from "yaml";
import { type Fields, NULL_WORDS, type Path, type Value, valueAt } from "./values";

export interface Span {
  start: number;
  end: number;
}

/** An entry of a map, or an item of a list. It begins at its key or its dash. */
export interface Place extends Span {
  parent: YAMLMap | YAMLSeq;
  siblings: Place[];
  key?: Node;
  /** After the colon or the dash. */
  opening: number;
  /** None if it is left empty. */
  node?: Node;
}

/** With their aliases expanded. The engine takes fewer. */
const MOST_VALUES = 2_000_000;

export function startOf(node: Node): number {
  return node.range?.[0] ?? 0;
}

export function isBlock(node: Node | undefined): node is YAMLMap | YAMLSeq {
  return (isMap(node) || isSeq(node)) && !node.flow;
}

export class Source {
  /** Undefined unless the text is YAML with a map at its top. */
  readonly value?: Fields;
  readonly root?: YAMLMap;
  private readonly places = new Map<Value, Map<string | number, Place>>();
  private readonly children = new Map<Node, Place[]>();
  private readonly anchors = new Map<string, { value: Value; size: number }>();
  private size = 0;

  constructor(readonly text: string) {
    const document = parseDocument(text, { schema: "failsafe", keepSourceTokens: true, uniqueKeys: false });
    if (document.errors.length > 0 || !isMap(document.contents)) return;
    try {
      this.value = this.read(document.contents) as Fields;
      this.root = document.contents;
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
    }
  }

  get(path: Path): Value | undefined {
    return valueAt(this.value, path);
  }

  /** Through an alias or a merge key, it is the place at the anchor. */
  placeOf(path: Path): Place | undefined {
    return this.places.get(this.get(path.slice(0, -1)) ?? null)?.get(path.at(-1) ?? "");
  }

  nodeOf(path: Path): Node | undefined {
    return path.length > 0 ? this.placeOf(path)?.node : this.root;
  }

  placesIn(collection: Node): Place[] {
    return this.children.get(collection) ?? [];
  }

  lineStart(offset: number): number {
    return Math.max(
      offset > 0 ? this.text.lastIndexOf("\n", offset - 1) + 1 : 0,
      this.text.startsWith("\ufeff") ? 1 : 0,
    );
  }

  /** Before the line's break. */
  lineEnd(offset: number): number {
    const end = this.text.indexOf("\n", offset);
    return end < 0 ? this.text.length : end - (this.text[end - 1] === "\r" && end > offset ? 1 : 0);
  }

  columnOf(offset: number): number {
    return offset - this.lineStart(offset);
  }

  beginsLine(offset: number): boolean {
    return this.text.slice(this.lineStart(offset), offset).trim() === "";
  }

  private read(node: Node | undefined): Value {
    if (node === undefined) return null;
    const before = this.size;
    const shared = isAlias(node) ? this.anchors.get(node.source) : { size: 1, value: null };
    this.size += shared?.size ?? Number.POSITIVE_INFINITY;
    if (!shared || this.size > MOST_VALUES) throw new RangeError();
    let { value } = shared;
    if (isScalar(node))
      value = node.type === "PLAIN" && !node.tag && NULL_WORDS.test(`${node.source}`) ? null : `${node.source}`;
    else if (isMap(node)) value = this.readMap(node);
    else if (isSeq(node)) value = this.readList(node);
    if (!isAlias(node) && node.anchor) this.anchors.set(node.anchor, { value, size: this.size - before });
    return value;
  }

  private readMap(map: YAMLMap): Fields {
    const [fields, places, own] = [new Map() as Fields, new Map<string | number, Place>(), new Set<string>()];
    for (const { key, value, srcToken } of map.items as Pair<Node, Node | null>[]) {
      if (!isScalar(key) || own.has(`${key.source}`)) throw new RangeError();
      const colon = srcToken?.sep?.find((token) => token.type === "map-value-ind");
      const opening = colon ? colon.offset + 1 : (key.range?.[1] ?? 0);
      const [place, read] = this.add(map, { start: startOf(key), opening, key }, value);
      const name = `${key.source}`;
      own.add(name);
      if (name !== "<<" || key.type !== "PLAIN") {
        fields.set(name, read);
        places.set(name, place);
        continue;
      }
      for (const merged of [read].flat().filter((it) => it instanceof Map)) {
        for (const [name, inherited] of [...merged].filter(([name]) => !fields.has(name))) {
          fields.set(name, inherited);
          places.set(name, this.places.get(merged)?.get(name) as Place);
        }
      }
    }
    this.places.set(fields, places);
    return fields;
  }

  private readList(list: YAMLSeq): Value[] {
    const tokens = list.srcToken?.type === "block-seq" ? list.srcToken.items.flatMap((it) => it.start) : [];
    const dashes = tokens.filter((token) => token.type === "seq-item-ind");
    const items = (list.items as Node[]).map((node, index) => {
      const start = dashes[index]?.offset ?? startOf(node);
      return this.add(list, { start, opening: list.flow ? start : start + 1 }, node);
    });
    const values = items.map(([, value]) => value);
    this.places.set(values, new Map(items.map(([place], index) => [index, place])));
    return values;
  }

  private add(
    parent: YAMLMap | YAMLSeq,
    head: Pick<Place, "start" | "opening" | "key">,
    given: Node | null,
  ): [Place, Value] {
    const value = this.read(given ?? undefined);
    const node = given && given.range?.[0] !== given.range?.[1] ? given : undefined;
    const siblings = this.children.get(parent) ?? [];
    const place = { ...head, parent, siblings, node, end: node ? this.endOf(node) : head.opening };
    this.children.set(parent, siblings);
    siblings.push(place);
    return [place, value];
  }

  /** The package's ranges also take in the blank lines and comments that follow. */
  private endOf(node: Node): number {
    if (isBlock(node)) return this.placesIn(node).at(-1)?.end ?? startOf(node);
    return startOf(node) + this.text.slice(startOf(node), node.range?.[1]).trimEnd().length;
  }
}
