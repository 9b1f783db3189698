// Edits of the text, with no browser. What a text means is read by the yaml package itself.

import { expect, test } from "@playwright/test";
import { diffLines } from "diff";
import { parse, stringify } from "yaml";
import { suggestions } from "../../src/designer/completion";
import {
  addLink,
  addState,
  moveState,
  relink,
  removeLink,
  removeState,
  renameState,
  setField,
  setKind,
} from "../../src/designer/edits";
import { edited, redone, undone } from "../../src/designer/history";
import { canHoldStates, isInside, outlineOf, targetsOf } from "../../src/designer/outline";
import { Draft } from "../../src/designer/text/Draft";
import { Unsafe } from "../../src/designer/text/values";
import { Literal } from "../../src/designer/text/writing";
import { seeded } from "../random";
import { DEFINITIONS } from "./definitions";

const TEXTS = [
  "plain",
  "two words",
  "a: b",
  "a, b",
  "x #y",
  "'q'",
  '"',
  "null",
  "007",
  "[",
  "é✓",
  "*a",
  "- x",
  "a\nb\n",
  "wf.data #>> '{a,b}'",
  "<<",
  "a\\b",
  "true",
];
const SPELLINGS = {
  "as written": (text) => text,
  "CRLF and a byte order mark": (text) => `\ufeff${text.trim().replaceAll("\n", "\r\n")}`,
  JSON: (text) => JSON.stringify(parse(text), null, 2),
  "other indents and comments": (text) =>
    stringify(parse(text), { indent: 4, indentSeq: false, lineWidth: 0 }).replace(
      /^( *\w+:( [\w.]+)?)$/gm,
      (line, _, __, at) => `${line}  # ${at}`,
    ),
};

const meaning = (text) => parse(text, { schema: "failsafe", merge: true });
const at = (value, path) => path.reduce((it, key) => it?.[key], value);
const listed = (value) => [value ?? []].flat();

/** The states by name, each with its parent and its own keys. */
function statesOf(text) {
  const walk = (name, parent, { states, ...own }) => [
    [name, { parent, ...own }],
    ...Object.entries(states || {}).flatMap(([child, it]) => walk(child, name, it || {})),
  ];
  return new Map(walk(null, null, meaning(text)));
}

/** Each gives the new draft, the most lines that it may take away, and a check of what it means. */
function randomEdit(draft, random) {
  const pick = (list) => list[random(list.length)];
  const { all } = outlineOf(draft);
  const [state, link] = [pick(all.slice(1)), pick(all.flatMap((it) => it.links))];
  const [text, before] = [pick(TEXTS), statesOf(draft.text)];
  const name = `${text.replaceAll("\n", "")}${all.some((it) => it.name === text.replaceAll("\n", "")) ? random(1e6) : ""}`;
  const linesOf = (path) => draft.text.slice(draft.placeOf(path).start, draft.placeOf(path).end).split("\n").length;
  const othersStay = (next, ...changed) => {
    const rest = (states) => [...states].filter(([it]) => !changed.includes(it));
    expect(new Map(rest(statesOf(next.text)))).toEqual(new Map(rest(before)));
  };
  const home = pick(all.filter((it) => canHoldStates(it) && !isInside(it, state) && it !== state?.parent));
  const edits = [
    state &&
      (() => {
        const next = setField(draft, state.path, "description", text);
        expect(statesOf(next.text)).toEqual(
          new Map([...before, [state.name, { ...before.get(state.name), description: text }]]),
        );
        return [next, state.fields.has("description") ? linesOf([...state.path, "description"]) + 1 : 2];
      }),
    link &&
      (() => {
        const [next, expected] = [setField(draft, link.path, "guard", text, "target"), meaning(draft.text)];
        const old = at(expected, link.path);
        at(expected, link.path.slice(0, -1))[link.path.at(-1)] = {
          ...(typeof old === "string" ? { target: old } : old),
          guard: text,
        };
        expect(meaning(next.text)).toEqual(expected);
        return [next, linesOf(link.path) + 1];
      }),
    state &&
      (() => {
        const next = draft.append([...state.path, "entry"], { sql: text });
        expect(listed(statesOf(next.text).get(state.name).entry)).toEqual([
          ...listed(before.get(state.name).entry),
          { sql: text },
        ]);
        othersStay(next, state.name);
        return [next, state.fields.has("entry") ? linesOf([...state.path, "entry"]) + 1 : 2];
      }),
    home &&
      (() => {
        const next = addState(draft, home.name, name, "final");
        expect(statesOf(next.text).get(name)).toEqual({ parent: home.name, type: "final" });
        othersStay(next, name, home.name);
        return [next, 3];
      }),
    state &&
      (() => {
        const [next, mark] = [renameState(draft, state.name, name), renameState(draft, state.name, "zzz")];
        expect(
          mark.text.replace(/["']/g, "").replaceAll("zzz", state.name.replace(/["']/g, "")).replaceAll("\\", ""),
        ).toBe(draft.text.replace(/["'\\]/g, ""));
        const ends = (it) =>
          outlineOf(it).all.map((one) => [
            one.name,
            ...listed(one.fields.get("initial")),
            ...one.links.flatMap(targetsOf),
          ]);
        expect(ends(next)).toEqual(ends(draft).map((names) => names.map((it) => (it === state.name ? name : it))));
        return [next, Number.POSITIVE_INFINITY];
      }),
    state &&
      home &&
      (() => {
        const next = moveState(draft, state.name, home.name);
        expect(statesOf(next.text).get(state.name)).toEqual({ ...before.get(state.name), parent: home.name });
        othersStay(next, ...all.filter((it) => isInside(state, it) || it === home).map((it) => it.name));
        return [next, linesOf(state.path) + 9];
      }),
    state &&
      home &&
      (() => {
        const [next, id] = addLink(draft, home.name, state.name, pick(["on", "always", "after", "on_done"]));
        const { links } = outlineOf(next).byName.get(home.name);
        expect([links.length, targetsOf(links.find((it) => it.id === id))]).toEqual([
          home.links.length + 1,
          [state.name],
        ]);
        othersStay(next, home.name);
        return [next, Math.max(2, ...home.links.map((it) => linesOf(it.path) + 2))];
      }),
    link &&
      (() => {
        const [next, id] = relink(draft, link, pick(["on", "always", "on_error"]));
        const moved = outlineOf(next)
          .byName.get(link.source.name)
          .links.find((it) => it.id === id);
        expect(["target", "guard", "actions"].map((key) => moved.fields.get(key))).toEqual(
          ["target", "guard", "actions"].map((key) => link.fields.get(key)),
        );
        othersStay(next, link.source.name);
        return [next, Number.POSITIVE_INFINITY];
      }),
    link?.index > 0 &&
      (() => {
        const [next, expected] = [draft.swap(link.list, link.index - 1), meaning(draft.text)];
        at(expected, link.list).splice(link.index - 1, 0, ...at(expected, link.list).splice(link.index, 1));
        expect([meaning(next.text), next.text.length]).toEqual([expected, draft.text.length]);
        return [next, linesOf(link.list)];
      }),
    link &&
      (() => {
        const next = removeLink(draft, link);
        expect(
          outlineOf(next)
            .byName.get(link.source.name)
            .links.map((it) => it.value),
        ).toEqual(link.source.links.filter((it) => it !== link).map((it) => it.value));
        othersStay(next, link.source.name);
        return [next, linesOf(link.path) + 6];
      }),
    state &&
      all.length > 4 &&
      (() => {
        const next = removeState(draft, state.name);
        const left = outlineOf(next).all;
        expect(left.map((it) => it.name)).toEqual(all.filter((it) => !isInside(it, state)).map((it) => it.name));
        expect(left.flatMap((it) => it.links.flatMap(targetsOf))).not.toContain(state.name);
        return [next, Number.POSITIVE_INFINITY];
      }),
  ];
  return pick(edits.filter(Boolean))();
}

for (const [spelling, respell] of Object.entries(SPELLINGS)) {
  test(`random edits change only their own text, mean what they should and are undone exactly: ${spelling}`, () => {
    const random = seeded(Number(process.env.SEED ?? 19));
    let [made, refused] = [0, 0];
    for (const original of [...DEFINITIONS.values()].map(respell)) {
      let history = { text: original, past: [], future: [] };
      for (let step = 0; step < 5; step++) {
        try {
          const [{ text }, mostLost] = randomEdit(new Draft(history.text), random);
          const lost = diffLines(history.text, text).reduce((sum, it) => sum + (it.removed ? it.count : 0), 0);
          expect(lost, `${history.text}\nbecame\n${text}`).toBeLessThanOrEqual(mostLost);
          expect(/(^|[^\r])\n/.test(text)).toBe(!original.includes("\r\n"));
          if (spelling === "JSON") JSON.parse(text);
          history = edited(history, text);
          made++;
        } catch (error) {
          if (!(error instanceof Unsafe)) throw error;
          if (process.env.SEED)
            console.log(
              error.stack
                .split("\n")
                .slice(0, 5)
                .join(" ")
                .replace(/\(.*?\)/g, ""),
            );
          refused++;
        }
      }
      const first = history.past.reduce(undone, history);
      expect([first.text, first.future.reduce(redone, first).text]).toEqual([original, history.text]);
    }
    expect(made).toBeGreaterThan(Math.max(150, 15 * refused));
  });
}

const TEXT = `name: w   # its name
initial: a
guards:
  here: {any: [{in: a}, {not: {in: "a"}}]}
states:
  # about a
  a:   # first
    subprocess: {workflow: a}
    on:
      go: 'a'   # again
      done.state.a: b
    entry: {if: {in: a}, then: {spawn: {loop: a, workflow: a}}, else: {raise: a}}

  b: {compensate: [a], always: [a, {target: [a], guard: "'a' = 'a'"}]}
  h: {type: history, target: a}
`;

test("a rename follows every reference, in its own quotes, and nothing else", () => {
  const expected = TEXT.replace(/(initial: |in: "?|^ {2}|go: '|state\.|loop: |\[|target: )a\b/gm, "$1z");
  expect(renameState(new Draft(TEXT), "a", "z").text).toBe(expected);
});

test("comments stay with what they describe", () => {
  const draft = new Draft(TEXT);
  expect(setField(draft, ["states", "a", "on", "go"], "guard", "here", "target").text).toBe(
    TEXT.replace("go: 'a'   # again", "go:\n        target: 'a'   # again\n        guard: here"),
  );
  expect(draft.append(["states", "a", "on", "go"], "b").text).toBe(
    TEXT.replace("go: 'a'   # again", "go:\n        - 'a'   # again\n        - b"),
  );
  expect(draft.set(["name"], "v").text).toBe(TEXT.replace("name: w", "name: v"));
  expect(moveState(addState(draft, null, "p", "parallel"), "a", "p").text).toContain(
    "    states:\n      # about a\n      a: # first\n        subprocess: {workflow: a}\n",
  );
});

test("what an anchor shares is left to the text, and the rest can still be edited", () => {
  const draft = new Draft(
    "name: w\nstates:\n  a: &base\n    on: {go: c}\n  b:\n    <<: *base\n  c: *base\n  d: &own {type: final}\n",
  );
  for (const state of ["a", "b", "c"]) expect(() => addLink(draft, state, "d")).toThrow(/anchor/);
  expect(setField(draft, ["states", "b"], "description", "x").text).toContain("<<: *base\n    description: x\n");
  expect(setField(draft, ["states", "d"], "failure", "true").text).toContain("&own {type: final, failure: true}");
  expect(renameState(draft, "c", "z").text).toBe(draft.text.replaceAll(/\bc\b/g, "z"));
});

test("keys, words, states and guards are completed", () => {
  const offered = (line) => {
    const text = `name: w\nguards: {big: true}\nstates:\n  b: {}\n  a:\n    entry: x\n    ${line}\n`;
    return suggestions(text.replace("|", ""), text.indexOf("|"), text.indexOf("|")).map((it) => it.label);
  };
  expect(offered("|")).toEqual(expect.arrayContaining(["on", "task", "after"]));
  expect(offered("|")).not.toContain("entry");
  expect(offered("task:\n      http: {|}")).toContain("connection");
  expect(offered("always:\n      - |")).toEqual(expect.arrayContaining(["b", "guard"]));
  for (const line of ["on: {go: |}", "after:\n      target: |", "always: {guard: {in: |}}"])
    expect(offered(line)).toEqual(["b", "a"]);
  expect([offered("on:\n      go: {guard: |}"), offered("type: |")]).toEqual([
    ["big"],
    ["parallel", "final", "history", "choice"],
  ]);
});

test("a value keeps its quotes, and text stays text", () => {
  const text = `name: w\ndata: {zip: "12345", n: 1}\nsize: '1'\ncodes: ["1", "2"]\nblock: |-\n  1\nliteral: x\n`;
  const draft = new Draft(text);
  for (const [path, given, old, written] of [
    [["data", "zip"], "12346", '"12345"', '"12346"'],
    [["data", "n"], "2", "n: 1", "n: 2"],
    [["size"], "true", "'1'", "'true'"],
    [["codes"], ["1", "2", "3"], '"2"', '"2", "3"'],
    [["block"], "2", "|-\n  1", '"2"'],
    [["literal"], new Literal("two words"), ": x", ": two words"],
    ...["1e3", "1.50", "12345", "true"].map((it) => [["literal"], new Literal(it), ": x", `: "${it}"`]),
  ])
    expect(draft.set(path, given).text).toBe(text.replace(old, written));
});

test("the comments above a state and indented below it go where it goes", () => {
  const own = "  # about b\n  b:\n    entry: x\n    # more on b\n";
  const [head, tail] = [
    "name: w\ninitial: a\nstates:\n  a:\n    type: parallel\n",
    "  # about c\n  c: {}\n    # more on c\n",
  ];
  const draft = new Draft(head + own + tail);
  expect(removeState(draft, "b").text).toBe(head + tail);
  expect(moveState(draft, "b", "a").text).toBe(`${head}    states:\n${own.replace(/^ /gm, "     ")}${tail}`);
  expect(addState(draft, null, "d", "plain").text).toBe(`${draft.text}  d: {}\n`);
});

test("a state that was parallel for a while begins where it did", () => {
  const text = "name: w\nstates:\n  p:\n    initial: review # keep me\n    states: {sorting: {}, review: {}}\n";
  const parallel = setKind(new Draft(text), "p", "parallel");
  expect(setKind(parallel, "p", "plain", [text]).text).toBe(text);
  expect(setKind(parallel.set(["name"], "v"), "p", "plain", [text, parallel.text]).text).toBe(text.replace("w", "v"));
});

test("an arrow from a state with work is taken when that is done, until one has no guard", () => {
  const draft = new Draft("name: w\nstates:\n  a: {task: {queue: q}, on_done: {guard: ok, target: b}}\n  b: {}\n");
  const [third] = addLink(addLink(draft, "a", "b")[0], "a", "b");
  expect(
    outlineOf(third)
      .byName.get("a")
      .links.map((it) => it.trigger),
  ).toEqual(["on", "on_done", "on_done"]);
});
