// A script that is built step by step, and its text.

import { Source } from "../text/source";
import { Writer } from "../text/writing";

/** The keys of an item, the verb first. Some have JSON as their text. */
export type Item = Partial<Record<string, string>>;

export interface Script {
  items: Item[];
  /** It is offered again once there are no items. */
  lastStart?: Item;
}

export interface Outcome {
  at: string;
  status: string | null;
  states: string[] | null;
  data: string | null;
  error: string | null;
  seconds_to_next: number | null;
  tasks: { workflow: string; key: string; state: string | null; title: string | null; queue: string; form: unknown }[];
  children: string[];
  problems: { state: string | null; message: string; is_new: boolean }[];
}

const JSON_KEYS = ["start", "params", "payload", "result"];
const writer = new Writer(new Source(""));

/** Fails unless what should be JSON is. */
export function checked(item: Item): Item {
  for (const key of JSON_KEYS) {
    try {
      JSON.parse(item[key] ?? "{}");
    } catch {
      throw new Error(`the ${key === "start" ? "data" : key} must be JSON, such as {"amount": 300}`);
    }
  }
  return item;
}

function linesOf(item: Item): string[] {
  const given = Object.entries(item).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return given.map(
    ([key, text]) =>
      `${key}: ${JSON_KEYS.includes(key) ? text.trim().replace(/\s*[\r\n]\s*/g, " ") : writer.flow(text)}`,
  );
}

export function scriptOf(items: Item[]): string {
  return items.map((item) => `- ${linesOf(item).join("\n  ")}\n`).join("");
}

/** For `wfctl test`, with what happened as what is expected. */
export function testOf(name: string, items: Item[], outcomes: Outcome[]): string {
  const described = items.map((item, place) => {
    const { states, error, problems } = outcomes[place] as Outcome;
    const expectation = writer.flow({
      states: states ?? [],
      ...(error === null ? {} : { error: "true" }),
      ...(problems.some((it) => it.is_new) ? { problem: "true" } : {}),
    });
    return `  - ${[...linesOf(item), `expect: ${expectation}`].join("\n    ")}\n`;
  });
  return `${writer.key(name, false)}:\n${described.join("")}`;
}

/** In hours at most, since a day has no one length. */
export function lengthOf(seconds: number): string {
  const [size, unit] = (
    [
      [3600, "hour"],
      [60, "minute"],
    ] as const
  ).find(([size]) => seconds % size === 0) ?? [1, "second"];
  return `${seconds / size} ${unit}${seconds === size ? "" : "s"}`;
}
