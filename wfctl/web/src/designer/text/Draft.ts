// Edits that change only the text that they must. Each is read back, and refused unless it means what was intended.

import { isAlias, isMap, isSeq } from "yaml";
import { isBlock, type Place, Source, type Span, startOf } from "./source";
import { areEqual, fieldsOf, type Path, Unsafe, type Value, valueAt, withValue } from "./values";
import { commentsEnd, commentsStart, type Given, isText, meaningOf, Passage, quotedLike, Writer } from "./writing";

interface Splice extends Span {
  text: string;
}

/** A new key or text for what is at a path. */
export interface Renaming {
  path: Path;
  to: string;
  isKey?: boolean;
}

const SHARED = "It is shared through an anchor, so other places would change too";
/** New keys go before this one, which is long. */
const LAST_KEY = "states";

function insertion(offset: number, text: string): Splice {
  return { start: offset, end: offset, text };
}

export class Draft extends Source {
  private readonly writer = new Writer(this);

  passage(path: Path): Passage {
    return new Passage(this, this.place(path), this.get(path) ?? null);
  }

  /** Missing maps on the way are made. */
  set(path: Path, given: Given): Draft {
    const [outer, key, meaning] = [path.slice(0, -1), path.at(-1) as string, meaningOf(given)];
    if (areEqual(this.get(path), meaning)) return this;
    if (this.get(outer) == null) return this.set(outer, { [key]: given });
    const [place, parent] = [this.placeOf(path), this.nodeOf(outer)];
    const expected = withValue(this.value, path, meaning);
    if (place && place.parent === parent)
      return this.apply(this.replacement(place, quotedLike(place.node, given)), expected);
    if (!isMap(parent)) throw new Unsafe(isAlias(parent) ? SHARED : "The text has something else there");
    if (parent.items.length === 0 && outer.length > 0) return this.set(outer, { [key]: given });
    const last = this.placesIn(parent).indexOf(this.placeOf([...outer, LAST_KEY]) as Place);
    const before =
      this.placesIn(parent)[last < 0 || outer.at(-1) === LAST_KEY || parent.flow ? parent.items.length - 1 : last - 1];
    const inFlow = (): string => `${this.writer.key(key, true)}: ${this.writer.flow(given)}`;
    const lines = (): string[] => this.writer.entry(key, given);
    if (before) return this.apply([this.after(before, inFlow, lines)], expected);
    const start = startOf(parent);
    const text = this.writer
      .below([...lines(), "-"], " ".repeat(this.columnOf(start)))
      .trimStart()
      .slice(0, -1);
    return this.apply([parent.flow ? insertion(start + 1, inFlow()) : insertion(start, text)], expected);
  }

  /** A single item becomes a list with the second. */
  append(path: Path, given: Given): Draft {
    const [present, list] = [this.get(path), this.nodeOf(path)];
    if (present == null || (Array.isArray(present) && present.length === 0)) return this.set(path, given);
    if (!Array.isArray(present)) {
      return this.replace(path, [this.passage(path).alone(), given], true);
    }
    if (!isSeq(list)) throw new Unsafe(SHARED);
    const splice = this.after(
      this.placesIn(list).at(-1) as Place,
      () => this.writer.flow(given),
      () => this.writer.item(given),
    );
    return this.apply([splice], withValue(this.value, path, [...present, meaningOf(given)]));
  }

  /** Puts the value at the path under that key of a new map. */
  wrap(path: Path, key: string): Draft {
    return this.replace(path, { [key]: this.passage(path).alone() }, true);
  }

  /** The comments that are indented below it go with it, and if it `takesComments`, those right above it too. */
  remove(path: Path, takesComments = false): Draft {
    return this.cut(path, takesComments, path);
  }

  /** `inner` is all that it holds. Comments after that one's own are about something else, and stay. */
  private cut(path: Path, takesComments: boolean, inner: Path): Draft {
    if (this.get(path) === undefined) return this;
    const [place, expected] = [this.place(path), withValue(this.value, path, undefined)];
    const { siblings, parent } = place;
    const [previous, next] = [siblings[siblings.indexOf(place) - 1], siblings[siblings.indexOf(place) + 1]];
    if (parent !== this.nodeOf(path.slice(0, -1))) throw new Unsafe(SHARED);
    let { start, end } = place;
    const splices = [];
    if (parent.flow) {
      const gap = this.text.slice(end).match(/^\s*,(\s*(?=[^\s#]))?/)?.[0];
      if (next || !previous) end += gap?.length ?? 0;
      else if (!this.text.slice(previous.end, start).includes("#")) start = previous.end;
      // Brackets that are left with nothing between them close up.
      const [open, close] = [startOf(parent) + 1, (parent.range?.[1] ?? 0) - 1];
      if (!(this.text.slice(open, start) + this.text.slice(end, close)).trim()) [start, end] = [open, close];
    } else if (this.beginsLine(start)) {
      start = takesComments ? commentsStart(this, place) : this.lineStart(start);
      end = this.text.indexOf("\n", commentsEnd(this, this.place(inner))) + 1 || this.text.length;
      if (siblings.length === 1)
        splices.push(insertion(this.place(path.slice(0, -1)).opening, isMap(parent) ? " {}" : " []"));
    } else if (next) end = next.start;
    else splices.push(insertion(end, isMap(parent) ? "{}" : "[]"));
    return this.apply([...splices, { start, end, text: "" }], expected);
  }

  /** Removes it, and then the maps and lists around it that are left empty, up to a path of that length. */
  prune(path: Path, kept: number, takesComments = false): Draft {
    if (this.get(path) === undefined) return this;
    let whole = path;
    while (whole.length - 1 > kept && this.place(whole).siblings.length === 1) whole = whole.slice(0, -1);
    return this.cut(whole, takesComments && whole === path, path);
  }

  /** Exchanges an item of a list with the next. */
  swap(list: Path, index: number): Draft {
    const span = (place: Place): Span =>
      place.parent.flow || !this.beginsLine(place.start)
        ? place
        : { start: commentsStart(this, place), end: commentsEnd(this, place) };
    const [one, other] = [span(this.place([...list, index])), span(this.place([...list, index + 1]))];
    const items = this.get(list) as Value[];
    const textOf = ({ start, end }: Span): string => this.text.slice(start, end);
    return this.apply(
      [
        { ...one, text: textOf(other) },
        { ...other, text: textOf(one) },
      ],
      withValue(this.value, list, items.toSpliced(index, 2, ...items.slice(index, index + 2).reverse())),
    );
  }

  /** All at once. The paths are those from before, and keys come after what is below them. */
  rename(all: Renaming[]): Draft {
    const splices = new Map<number, Splice>();
    let expected: Value | undefined = this.value;
    for (const { path, to, isKey } of all) {
      const place = this.place(path);
      const node = isKey ? place.key : place.node;
      const start = node ? startOf(node) : place.opening;
      const isInFlow = place.parent.flow === true;
      const isSingleQuoted = this.text[start] === "'" && !/[\p{C}]/u.test(to);
      const bare = this.text[start] === '"' ? JSON.stringify(to) : this.writer.key(to, isInFlow);
      const text = isSingleQuoted ? `'${to.replaceAll("'", "''")}'` : bare;
      splices.set(start, { start, end: isKey ? (node?.range?.[1] ?? start) : place.end, text });
      const holder = path.slice(0, -1);
      const entries: [string, Value][] = [...fieldsOf(valueAt(expected, holder))].map(([key, it]): [string, Value] => [
        key === path.at(-1) ? to : key,
        it,
      ]);
      expected = isKey ? withValue(expected, holder, new Map(entries)) : withValue(expected, path, to);
    }
    return this.apply([...splices.values()], expected);
  }

  private place(path: Path): Place {
    const place = this.placeOf(path);
    if (!place) throw new Unsafe("It is no longer in the text");
    return place;
  }

  private replace(path: Path, given: Given, takesComment: boolean): Draft {
    const place = this.place(path);
    if (place.parent !== this.nodeOf(path.slice(0, -1))) throw new Unsafe(SHARED);
    const whole = takesComment && !place.parent.flow ? { ...place, end: this.lineEnd(place.end) } : place;
    return this.apply(this.replacement(whole, given), withValue(this.value, path, meaningOf(given)));
  }

  private replacement(place: Place, given: Given): Splice[] {
    const { key, node, opening, end, parent } = place;
    const { writer } = this;
    const isInPlace = isText(given) && node !== undefined && !isBlock(node);
    if (parent.flow) {
      const gap = key && this.text[opening - 1] !== ":" ? ": " : key ? " " : "";
      const start = isInPlace ? startOf(node) : opening;
      return [{ start, end, text: (isInPlace ? "" : gap) + writer.flow(given) }];
    }
    const { head, comment = "", lines } = writer.block(given);
    if (isInPlace && lines.length === 0) return [{ start: startOf(node), end, text: head }];
    const [first = "", ...rest] = key
      ? [`${head && ` ${head}`}${comment}`, ...lines.map((it) => it && writer.step + it)]
      : writer.item(given);
    // A comment on its line stays there.
    const below = writer.below(rest, " ".repeat(this.columnOf(place.start)));
    return [{ start: key ? opening : place.start, end, text: first }, insertion(this.lineEnd(end), below)];
  }

  private after(place: Place, inFlow: () => string, lines: () => string[]): Splice {
    const indent = " ".repeat(this.columnOf(place.start));
    if (!place.parent.flow) return insertion(commentsEnd(this, place), this.writer.below(lines(), indent));
    const gap = this.beginsLine(place.start)
      ? this.writer.lineBreak + this.text.slice(this.lineStart(place.start), place.start)
      : " ";
    return insertion(place.end, `,${gap}${inFlow()}`);
  }

  private apply(splices: Splice[], expected: Value | undefined): Draft {
    const parts = [];
    let done = 0;
    for (const { start, end, text } of splices.toSorted((one, other) => one.start - other.start)) {
      parts.push(this.text.slice(done, start), text);
      done = end;
    }
    const next = new Draft(parts.join("") + this.text.slice(done));
    if (areEqual(next.value, expected)) return next;
    throw new Unsafe(
      /(^|[\s[{,])\*[^\s,\]})]/.test(this.text) ? SHARED : "It is written in a way that the panel cannot keep",
    );
  }
}
