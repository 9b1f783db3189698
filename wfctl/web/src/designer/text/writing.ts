// How a value is written where there was none.

import { isScalar, isSeq, type Node, parseDocument } from "yaml";
import { isBlock, type Place, type Source, startOf } from "./source";
import { NULL_WORDS, Unsafe, type Value } from "./values";

/** What follows a key on its line, and the lines below it, without their common indent. */
export interface Block {
  head: string;
  comment?: string;
  lines: string[];
}

/** A value as its author wrote it, on its way to another place. */
export class Passage {
  readonly block: Block;
  /** Those right above it. */
  readonly comments: string[];
  /** Those that are indented below it. */
  readonly trailing: string[];
  private readonly inline?: string;

  constructor(
    source: Source,
    place: Place,
    readonly value: Value,
  ) {
    const { text } = source;
    const start = place.node ? startOf(place.node) : place.opening;
    const isBelow = isBlock(place.node) && source.lineStart(start) > place.opening;
    const [first = "", ...rest] = text.slice(isBelow ? place.opening : start, place.end).split(/\r?\n/);
    const tail = place.parent.flow ? "" : text.slice(place.end, source.lineEnd(place.end)).trimEnd();
    const indents = rest.filter((line) => line.trim()).map((line) => line.search(/[^ ]/));
    const indent = isBlock(place.node) ? source.columnOf(start) : Math.min(...indents);
    const lines = rest.map((line) => line.slice(Math.min(indent, line.search(/[^ ]|$/))));
    if (isBlock(place.node) && !isBelow) lines.unshift(first);
    const head = isBelow ? first.trim() : isBlock(place.node) ? "" : first;
    // An anchor or a tag stands before the value.
    const properties = isBlock(place.node) ? "" : text.slice(place.opening, start).trimStart();
    if (/[#\n]/.test(properties)) throw new Unsafe("A comment stands in the way");
    this.block =
      lines.length > 0
        ? { head: properties + head, lines: lines.with(-1, lines.at(-1) + tail) }
        : { head: properties + head, comment: tail, lines };
    this.comments = text
      .slice(commentsStart(source, place), source.lineStart(place.start))
      .split("\n")
      .flatMap((it) => it.trim() || []);
    const after = text.slice(source.lineEnd(place.end), commentsEnd(source, place)).split(/\r?\n/).slice(1);
    const margin = isBelow ? indent : Number.POSITIVE_INFINITY;
    this.trailing = after.map((line) => line.slice(Math.min(margin, line.search(/[^ ]|$/))));
    const isBare =
      !isBlock(place.node) && !tail && !/^[|>]/.test(first) && !(lines.length > 0 && lines.join().includes("#"));
    this.inline = isBare ? [properties + first, ...lines.map((it) => it.trim())].join(" ") : undefined;
  }

  /** For a place where the comments around it stay as they are. */
  alone(): Passage {
    return Object.assign(this, { comments: [], trailing: [] });
  }

  inFlow(): string {
    if (this.inline === undefined || this.comments.length + this.trailing.length > 0)
      throw new Unsafe("It would lose its lines inside { } or [ ]");
    return this.inline || "null";
  }
}

/** Where the lines of comments begin that stand right above it, at its own indent. Its line's start if there are none. */
export function commentsStart(source: Source, place: Place): number {
  const mark = `${" ".repeat(source.columnOf(place.start))}#`;
  let start = source.lineStart(place.start);
  while (source.beginsLine(place.start) && start > 1 && source.text.startsWith(mark, source.lineStart(start - 1)))
    start = source.lineStart(start - 1);
  return start;
}

/** Where the lines of comments end that are indented below it. Its last line's end if there are none. */
export function commentsEnd(source: Source, place: Place): number {
  const end = source.lineEnd(place.end);
  if (place.parent.flow) return end;
  const lines = new RegExp(`(?:(?:\\r?\\n *)*\\r?\\n {${source.columnOf(place.start) + 1},}#[^\\r\\n]*)*`, "y");
  lines.lastIndex = end;
  return end + (lines.exec(source.text)?.[0].length ?? 0);
}

/** Text that stays text, even if it is spelt like a number or like true. Without a `quote`, it gets one if it must. */
export class Literal {
  constructor(
    readonly text: string,
    readonly quote?: "'" | '"',
  ) {}
}

export type Given = string | Literal | Passage | Given[] | { [key: string]: Given };

/** With the quotes of what it replaces. In a list those are the same item's, or else those that all items have. */
export function quotedLike(old: Node | undefined, given: Given): Given {
  if (Array.isArray(given)) return given.map((it) => quotedLike(old, it));
  if (!isText(given)) return given;
  const text = typeof given === "string" ? given : given.text;
  const all = (isSeq(old) ? old.items : [old]).filter(isScalar);
  const model = all.find((it) => it.source === text) ?? all.find((it) => it.type === "PLAIN") ?? all[0];
  if (!model || model.type === "PLAIN") return given;
  return new Literal(text, model.type === "QUOTE_SINGLE" ? "'" : model.type === "QUOTE_DOUBLE" ? '"' : undefined);
}

export function isText(given: Given): given is string | Literal {
  return typeof given === "string" || given instanceof Literal;
}

export function meaningOf(given: Given): Value {
  if (typeof given === "string") return given;
  if (given instanceof Literal) return given.text;
  if (given instanceof Passage) return given.value;
  return Array.isArray(given)
    ? given.map(meaningOf)
    : new Map(Object.entries(given).map(([key, it]) => [key, meaningOf(it)]));
}

const JSON_WORD = /^(true|false|-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?)$/;
const INVISIBLE = /[\p{C}\p{Zl}\p{Zp}\u00a0\u2000-\u200a\u202f]/u;

function quoted(text: string): string {
  const spelt = (it: string): string => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/[\u007f-\u00a0\u2028\u2029\ufeff]/g, spelt);
}

/** Whether it would be read as something else, or as a number that is spelt otherwise. */
function needsQuotes(text: string, isInFlow: boolean): boolean {
  if (JSON_WORD.test(text)) return false;
  if (NULL_WORDS.test(text) || INVISIBLE.test(text) || text === "<<" || /^[-?:%@`]|^\.\.\./.test(text)) return true;
  const { errors, contents } = parseDocument(isInFlow ? `[${text}]` : `- ${text}`);
  return errors.length > 0 || !isSeq(contents) || JSON.stringify(contents) !== JSON.stringify([text]);
}

export class Writer {
  private readonly isJson: boolean;
  readonly lineBreak: string;
  readonly step: string;

  constructor(source: Source) {
    this.isJson = source.root?.flow === true && /^\W*"/.test(source.text);
    this.lineBreak = source.text.match(/\r?\n/)?.[0] ?? "\n";
    this.step = source.text.match(/^\w.*:\r?\n( {2,8})[^\s#-]/m)?.[1] ?? "  ";
  }

  key(name: string, isInFlow: boolean): string {
    return this.isJson || needsQuotes(name, isInFlow) ? quoted(name) : name;
  }

  private literal({ text, quote }: Literal, isInFlow: boolean): string {
    if (quote === "'" && !INVISIBLE.test(text)) return `'${text.replaceAll("'", "''")}'`;
    return quote || JSON_WORD.test(text) ? quoted(text) : this.key(text, isInFlow);
  }

  flow(given: Given): string {
    if (typeof given === "string") return JSON_WORD.test(given) ? given : this.key(given, true);
    if (given instanceof Literal) return this.literal(given, true);
    if (given instanceof Passage) return given.inFlow();
    if (Array.isArray(given)) return `[${given.map((it) => this.flow(it)).join(", ")}]`;
    return `{${Object.entries(given)
      .map(([name, it]) => `${this.key(name, true)}: ${this.flow(it)}`)
      .join(", ")}}`;
  }

  block(given: Given): Block {
    if (given instanceof Passage) return given.block;
    if (isText(given)) {
      const text = meaningOf(given) as string;
      const isProse = /^\S[\s\S]*\n[\s\S]*\S\n?$/.test(text) && !INVISIBLE.test(text.replaceAll("\n", ""));
      if (isProse) return { head: text.endsWith("\n") ? "|" : "|-", lines: text.trimEnd().split("\n") };
      return { head: given instanceof Literal ? this.literal(given, false) : this.key(text, false), lines: [] };
    }
    if (Array.isArray(given) && !given.every(isText)) return { head: "", lines: given.flatMap((it) => this.item(it)) };
    const entries = Array.isArray(given) ? [] : Object.entries(given);
    return entries.length > 0
      ? { head: "", lines: entries.flatMap(([name, it]) => this.entry(name, it)) }
      : { head: this.flow(given), lines: [] };
  }

  entry(name: string, given: Given): string[] {
    const { head, comment = "", lines } = this.block(given);
    const [above, trailing] = commentsAround(given);
    return [
      ...above,
      `${this.key(name, false)}:${head && ` ${head}`}${comment}`,
      ...indented([...lines, ...trailing], this.step),
    ];
  }

  item(given: Given): string[] {
    const { head, comment = "", lines } = this.block(given);
    const [first, ...rest] = head ? [head + comment, ...lines] : lines;
    const [above, trailing] = commentsAround(given);
    return [...above, `- ${first ?? "null"}`, ...indented([...rest, ...trailing], "  ")];
  }

  /** Each on a new line. */
  below(lines: string[], indent: string): string {
    return indented(lines, indent)
      .map((line) => this.lineBreak + line)
      .join("");
  }
}

function commentsAround(given: Given): [string[], string[]] {
  return given instanceof Passage ? [given.comments, given.trailing] : [[], []];
}

function indented(lines: string[], indent: string): string[] {
  return lines.map((line) => line && indent + line);
}
