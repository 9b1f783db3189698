import { symlinkSync } from "node:fs";
import { expect, test } from "./harness";

const workflow = (name, state = "{}") => `name: ${name}\ninitial: a\nstates:\n  a: ${state}\n  b: {type: final}\n`;
const STORED = "select (select count(*) from wf_definitions where owner is not null), (select count(*) from wf_grants)";

test("files as people save them are defined in the order that they need, and then only what has changed", ({
  site,
}) => {
  site.write({
    "flows/a_pause.YAML": "name: pause\ngroups: [a_outer]\nwindows: {from: friday 22:00, to: monday 06:00}\n",
    "flows/a_outer.yml": "name: a_outer\nmembers: [{group: b_inner}]\n",
    "flows/b_inner.json": JSON.stringify({ name: "b_inner", members: [{ workflow: "parent" }] }, null, "\t"),
    "flows/parent.yaml": `\ufeff${workflow("parent", "{subprocess: {workflow: zchild}, on_done: b}").replaceAll("\n", "\r\n")}`,
    "flows/deep/zchild.yaml": Buffer.from(`\ufeffcalendar: office\n${workflow("zchild", "{on: {é: b}}")}`, "utf16le"),
    "flows/office.yaml": "name: office\nday_plans: {days: weekdays, hours: 09:00-17:00}\n",
    "flows/parent.test.yaml": "not: [a definition]",
    "flows/package.json": '{"name": "shop", "type": "module"}',
    "flows/.hidden/broken.yaml": "[",
  });
  const changes = [
    'calendar "office"',
    'workflow "parent", version 1',
    'workflow "zchild", version 1',
    'group "b_inner"',
    'group "a_outer"',
    'suspension "pause"',
  ];
  const report = `passed over flows/package.json, which defines nothing\n${changes.map((it) => `created ${it}\n`).join("")}`;
  expect(site.run("deploy", "flows", "--check")).toEqual({
    status: 0,
    printed: `${report}This was a check. Nothing was changed.\n`,
  });
  expect(site.sql(STORED)).toBe("0|0");
  expect(site.run("deploy", "flows", "./flows/office.yaml")).toEqual({ status: 0, printed: report });

  site.write({
    "flows/parent.yaml": workflow("parent"),
    "flows/office.yaml": "name: office\r\nday_plans: {days: weekdays, hours: 09:00-17:00}\r\n",
  });
  const { printed } = site.run("deploy", "flows");
  expect(printed.match(/^(created|changed).*/gm)).toEqual(['changed workflow "parent", version 2']);
  expect(printed).toContain("flows/parent.yaml:5:3: warning: ");
  expect(site.sql("select wf_start('zchild', 1) is null; select wf_send_event('zchild', 1, 'é')->>'status'")).toBe(
    "f\ncompleted",
  );
});

test("a failed deployment changes nothing, and names each file, line and column", ({ site }) => {
  site.write({
    "good.yaml": workflow("good", "{on: {go: b}}"),
    "twin.yaml": workflow("good"),
    "target.yaml": workflow("target", "{on: {go: nowhere}, entry: {sql: select nothing}}"),
    "syntax.yaml": "name: s\nstates: {a: [}\n",
    "slip.yaml": "name: slip\nstate: {a: {}}\n",
    "latin.yaml": Buffer.from("name: l\n# Größe\n", "latin1"),
    "group.yaml": "name: g\nmembers:\n  - workflow: absent\n",
    "calendar.yaml": "name: c\nday_plans: {days: weekdays, huors: 09:00-17:00}\n",
  });
  const { status, printed } = site.run("deploy", ".");
  for (const finding of [
    'twin.yaml:1:7: "good" is also defined in',
    'target.yaml:4:16: state "nowhere" does not exist',
    "target.yaml:4:39: column",
    "syntax.yaml:2:",
    "slip.yaml:1:1: the file has no",
    "latin.yaml:2:5: the file is not UTF-8",
    "group.yaml:3:15: workflow",
    'calendar.yaml:2:29: unrecognized key "huors"',
  ])
    expect(printed).toContain(`./${finding}`);
  expect([status, site.sql(STORED)]).toEqual([1, "0|0"]);
  expect(site.run("deploy", "absent").status).toBe(1);
  site.write({ "good.test.yaml": "a: [start: {}]" });
  expect(site.run("deploy", "good.test.yaml")).toEqual({
    status: 1,
    printed: "wfctl: no definitions were found. good.test.yaml has tests, which wfctl test runs\n",
  });
  site.env.PGUSER = "stranger";
  expect(site.run("deploy", "good.yaml")).toEqual({
    status: 1,
    printed: expect.stringContaining("good.yaml:1:7: permission denied"),
  });
});

test("tests pass or fail with their place, with children from the files beside them, and leave nothing", ({ site }) => {
  site.write({
    "parent.yml": workflow(
      "parent",
      "{subprocess: {workflow: child}, on_done: {target: b, actions: {set: {got: wf.payload->'output'}}}}",
    ),
    "child.yaml":
      "name: child\ninitial: q\nstates: {q: {after: {delay: 1 day, target: z}}, z: {type: final, output: 1.50}}",
    "parent.test.yml":
      "\ufeffit ends:\r\n  - {start: {}, key: 007}\r\n  - {send: x, expect: {error: does not accept, states: a}}\r\n  - wait: 1 day\r\n    expect: {states: [b], data: {got: 1.5}}\r\n".replace(
        "does not accept",
        "'\"x\"'",
      ),
  });
  for (const path of [".", "parent.yml", "parent.test.yml"])
    expect(site.run("test", path)).toEqual({ status: 0, printed: expect.stringContaining("1 passed, 0 failed") });
  site.write({
    "child.test.yaml": `states: [{start: {}, expect: {states: z}}]
data: [{start: {n: 12345678901234567890}, expect: {data: {n: 12345678901234567891}}}]
refused: [start: {}, send: x]
accepted: [{start: {}, expect: {error: true}}]
script:
  - start: {}
  - wait: a while
`,
    "orphan.test.yaml": "a: [start: {}]",
    "parent.test.yml": "slip: [{start: {}, expect: {state: a}}]",
  });
  const { status, printed } = site.run("test", ".");
  for (const finding of [
    "child.test.yaml:1:10: expected the states [z], but they are [q]",
    "child.test.yaml:2:8: expected data.n to be 12345678901234567891",
    "child.test.yaml:3:22: the item was refused",
    "child.test.yaml:4:12: expected an error",
    "child.test.yaml:7:5: invalid input syntax",
    "orphan.test.yaml:1:1: no workflow",
    'parent.test.yml:1:29: unrecognized key "state"',
    "0 passed, 7 failed",
  ])
    expect(printed).toContain(finding);
  expect([status, site.sql(STORED)]).toEqual([1, "0|0"]);
  expect(site.run("test", "child.yaml", "absent").status).toBe(1);
});

test("other programs' files are passed over, and a broken definition is not", ({ site }) => {
  const others = {
    "empty.yaml": "",
    "several.yaml": "a: 1\n---\nb: 2\n",
    "stack.yaml": "name: stack\nx: !Ref y\njobs:\n  windows: {}\n",
    "tsconfig.json": '{\n// c\n"name": "x", "a": {"members": [1}}',
    "latin.yaml": Buffer.from("size: Größe\n", "latin1"),
  };
  site.write({ ...others, "w.yaml": workflow("w", "{on: {go: b}}") });
  for (const name of ["gone", "gone.yaml", ".#w.yaml"]) symlinkSync("nowhere", `${site.folder}/${name}`);
  symlinkSync(".", `${site.folder}/again`);
  const { status, printed } = site.run("deploy", ".");
  for (const name of [...Object.keys(others), "gone.yaml"]) expect(printed).toContain(`passed over ./${name}`);
  expect(status, printed).toBe(0);
  for (const name of ["empty.yaml", "gone.yaml"]) expect(site.run("deploy", name).status).toBe(1);
  for (const broken of [
    `a: 1\n---\n${workflow("x")}`,
    workflow("x", "!Ref y"),
    '{"name": "x", "states": {"a": [}',
    "name: x\nretention: 1 day\n  states: {}\n",
  ]) {
    site.write({ "x.yaml": broken });
    expect(site.run("deploy", ".")).toEqual({ status: 1, printed: expect.stringMatching(/x\.yaml:\d/) });
  }
});

test("a problem fails a test unless its item expects it", ({ site }) => {
  site.write({
    "w.yaml": workflow("w", "{after: {delay: 1 day, actions: {sql: select 1 / 0}}}"),
    "w.test.yaml": `silent: [start: {}, {wait: 2 days, expect: {states: a}}]
expected: [start: {}, {wait: 2 days, expect: {problem: by zero}}, wait: 1 hour]
another: [start: {}, {wait: 2 days, expect: {problem: null value}}]
absent: [{start: {}, expect: {problem: true}}]
`,
  });
  const { status, printed } = site.run("test", ".");
  for (const finding of [
    "w.test.yaml:1:21: a problem has opened: division by zero",
    "ok     ./w.test.yaml: expected",
    'expected a problem with "null value", but it was: division by zero',
    "expected a problem, but none has opened",
    "1 passed, 3 failed",
  ])
    expect(printed).toContain(finding);
  expect(status).toBe(1);
});

test("a child's broken file fails the tests, though the stored child would pass", ({ site }) => {
  const child = "{name: kid, initial: x, states: {x: {type: final}}}";
  site.write({
    "kid.yaml": child,
    "parent.yaml": workflow("parent", "{subprocess: {workflow: kid}, on_done: b}"),
    "parent.test.yaml": "runs: [{start: {}, expect: {states: b}}]",
  });
  expect([site.run("deploy", ".").status, site.run("test", ".").status]).toEqual([0, 0]);
  for (const broken of [child.slice(0, -1), child.replace("initial: x", "initial: y")]) {
    site.write({ "kid.yaml": broken });
    for (const path of [".", "parent.test.yaml"])
      expect(site.run("test", path)).toEqual({ status: 1, printed: expect.stringMatching(/kid\.yaml:\d/) });
  }
});

test("tests use the nearest definitions under the paths, and a missing one is blamed on the workflow", ({ site }) => {
  const office = (days) => `name: office\nday_plans: {days: ${days}, hours: 09:00-17:00}\n`;
  site.write({
    "c/calendars/office.yaml": office("weekdays"),
    "c/w/cw.yaml": `calendar: office\n${workflow("cw", "{after: {delay: 1 business day, target: b}}")}`,
    "c/w/cw.test.yaml": "x: [{start: {}, at: 2030-01-07 10:00}, {wait: 2 days, expect: {states: b}}]",
    "other/office.yaml": office("sunday"),
  });
  for (const path of ["c", "."])
    expect(site.run("test", path)).toEqual({ status: 0, printed: expect.stringContaining("1 passed") });
  expect(site.run("test", "c/w")).toEqual({
    status: 1,
    printed: expect.stringContaining("c/w/cw.yaml:1:11: calendar"),
  });
});

test("a test that checks nothing, or whose instance is gone, says so", ({ site }) => {
  site.write({ "w.yaml": `retention: 1 day\n${workflow("w", "{always: b}")}` });
  for (const [text, finding] of [
    ["", "the file has no tests"],
    ["a: []", "the script is empty"],
    ["a: [{start: {}, expect: {states: }}]", '"states" is left empty'],
    ["a: [{start: {}, expect: }]", '"expect" is left empty'],
    ["a: [start: {}, {wait: 9 days, expect: {states: b}}]", 'its "retention" is over'],
  ]) {
    site.write({ "w.test.yaml": text });
    expect(site.run("test", ".")).toEqual({ status: 1, printed: expect.stringContaining(finding) });
  }
});
