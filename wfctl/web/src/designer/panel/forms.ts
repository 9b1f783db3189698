// The fields that the panel offers for each part of a definition.

import type { Given } from "../text/writing";

export interface Field {
  key: string;
  label: string;
  /** A list of words is a choice among them, of which "" leaves the key out. */
  as:
    | "text"
    | "sql"
    | "expression"
    | "flag"
    | "unflag"
    | "names"
    | "list"
    | "states"
    | "guard"
    | "actions"
    | "group"
    | "map"
    | string[];
  example?: string;
  /** Those of a group, or of each entry of a map. Without them, a map's entries are `each`. */
  fields?: Field[];
  each?: Field["as"];
  /** What a map's entry is called, and begins as. */
  noun?: string;
  blank?: Given;
  /** The key that text in place of a group stands for. */
  shorthand?: string;
  /** An expression that is mostly words for people, so it begins as text and not as SQL. */
  isProse?: boolean;
  /** It is offered under "More", unless it is set. */
  isRare?: boolean;
}

function field(key: string, label: string, as: Field["as"], more: Partial<Field> | string = {}): Field {
  return { key, label, as, ...(typeof more === "string" ? { example: more } : more) };
}

function rare(...fields: Field[]): Field[] {
  return fields.map((it) => ({ ...it, isRare: true }));
}

function values(key: string, label: string, noun = "field"): Field {
  return field(key, label, "map", { each: "expression", noun, blank: "wf.key" });
}

const TYPES = [
  "",
  "text",
  "integer",
  "number",
  "boolean",
  "date",
  "time",
  "timestamptz",
  "interval",
  "uuid",
  "object",
  "array",
  "json",
];
const DESCRIPTION = field("description", "Description", "text");
const TIMEOUT = field("timeout", "Timeout", "text", "1 hour");
const CALENDAR = field("calendar", "Calendar", "text");
const RETRY = field("retry", "Retry", "group", {
  fields: [
    field("retries", "Retries", "text", "3"),
    field("delay", "First delay", "text", "10 seconds"),
    ...rare(
      field("backoff", "Backoff", "text", "2"),
      field("max_delay", "Longest delay", "text"),
      field("jitter", "Jitter", "text", "0.2"),
    ),
  ],
});
const FORM_FIELD = [
  field("type", "Type", TYPES),
  field("label", "Label", "text"),
  field("options", "Options", "list", "approve, reject"),
  field("required", "Required", "unflag"),
  ...rare(field("min", "Least", "text"), field("max", "Most", "text"), DESCRIPTION),
];
const ANY_TASK = rare(TIMEOUT, RETRY, field("priority", "Priority", "expression"), field("limits", "Limits", "names"));
const TASK = [
  field("queue", "Queue", "text"),
  field("title", "Title", "expression", { isProse: true }),
  field("form", "Form", "map", { fields: FORM_FIELD, noun: "field", blank: {} }),
  ...rare(
    field("input", "Input", "expression"),
    field("assignee", "Assignee", "expression"),
    field("candidates", "Candidates", "expression"),
    field("exclude", "Exclude", "expression"),
    field("due", "Due in", "text", "2 days"),
  ),
  ...ANY_TASK,
];
const CONNECTION = field("connection", "Connection", "text");
const HTTP = [
  CONNECTION,
  field("method", "Method", ["", "GET", "POST", "PUT", "PATCH", "DELETE"]),
  field("path", "Path", "text", "/orders/{order}"),
  values("values", "Values in the path", "value"),
  field("body", "Body", "expression"),
  ...rare(values("query", "Query", "parameter"), values("headers", "Headers", "header"), values("form", "Form")),
];
const EMAIL = [
  CONNECTION,
  field("to", "To", "expression"),
  ...["Subject", "Text"].map((label) => field(label.toLowerCase(), label, "expression", { isProse: true })),
  ...rare(
    field("cc", "Copy to", "expression"),
    field("bcc", "Blind copy to", "expression"),
    field("reply_to", "Reply to", "expression"),
    field("html", "HTML", "expression"),
  ),
];
const LOOP = field("loop", "Loop", "text");
const SPAWN = [
  field("workflow", "Workflow", "text"),
  field("for_each", "One for each row of", "sql", "select sku from line where order_no = wf.key"),
  ...rare(
    field("count", "Count", "expression"),
    field("code", "Key", "expression"),
    field("input", "Input", "expression"),
    field("concurrency", "At once", "text"),
    field("on_item_error", "If a child fails", ["", "abort", "continue"]),
  ),
];
const JOIN = rare(
  field("until", "Until", "guard"),
  field("wait_for", "Wait for", ["", "finished", "created"]),
  field("unfinished", "Unfinished children", ["", "stop", "leave"]),
);
const PAYLOAD = field("payload", "Payload", "expression");
const EVENT = field("event", "Event", "text");

/** One of the things that a map can be. It is known by the key at `sign`, and begins as `blank`. */
export interface Variant {
  label: string;
  sign: string[];
  blank: Given;
  fields: Field[];
}

function variant(label: string, own: Field, blank: Given, others: Field[] = []): Variant {
  return { label, sign: [own.key], blank, fields: [own, ...others] };
}

function group(key: string, fields: Field[], shorthand?: string): Field {
  return field(key, "", "group", { fields, shorthand });
}

function connector(label: string, key: string, fields: Field[], blank: Given): Variant {
  return { ...variant(label, group("task", [group(key, fields), ...ANY_TASK]), { [key]: blank }), sign: ["task", key] };
}

/** The plain task comes last, since the others are tasks too. */
const TASKS = [
  connector("HTTP request", "http", HTTP, { connection: "service" }),
  connector("Email", "email", EMAIL, {
    connection: "office",
    to: "wf.data->>'email'",
    subject: { literal: "Hello" },
    text: { literal: "Hello" },
  }),
  variant("Task", group("task", TASK), { queue: "tasks" }),
];
export const UNDOS = [
  variant(
    "Job",
    group("job", [
      field("actions", "Each round", "actions"),
      ...rare(field("while", "Repeat while", "guard"), TIMEOUT, RETRY),
    ]),
    { actions: { sql: "select 1" } },
  ),
  ...TASKS,
];
export const WORK = [
  ...UNDOS,
  variant("Child workflows", group("subprocess", [...SPAWN, ...rare(LOOP), ...JOIN]), { workflow: "child" }),
  variant("Join a loop", group("join", [LOOP, ...JOIN]), { loop: "children" }),
  variant("Compensate", field("compensate", "Undo the states", "names", "all"), "all"),
];
export const ACTIONS = [
  variant("Set data", values("set", ""), { field: "wf.payload" }),
  variant(
    "Run SQL",
    field("sql", "Statement", "sql"),
    "select 1",
    rare(field("into", "Keep its first row in", "text")),
  ),
  variant("Raise an event", group("raise", [EVENT, ...rare(PAYLOAD)], "event"), "notice"),
  variant(
    "Send an event",
    group(
      "send",
      [
        EVENT,
        ...rare(
          PAYLOAD,
          field("delay", "Delay", "text"),
          field("id", "Id", "text"),
          field("to", "To another instance", "group", {
            fields: [field("workflow", "Workflow", "text"), field("key", "Key", "expression")],
          }),
        ),
      ],
      "event",
    ),
    "notice",
  ),
  variant("Cancel a send", field("cancel", "Its id", "text"), "reminder"),
  variant("If", field("if", "Condition", "guard"), "true", [
    field("then", "Then", "actions"),
    field("else", "Else", "actions"),
  ]),
  ...TASKS,
  variant("Spawn children", group("spawn", [LOOP, ...SPAWN]), { workflow: "child", loop: "children" }),
  variant("Add an alias", field("alias", "Alias", "expression"), "wf.payload->>'id'"),
  variant("Merge into the data", field("merge", "Object", "expression"), "wf.payload"),
  variant("Set private data", values("set_private", ""), { field: "wf.payload" }),
  variant(
    "Set aside",
    group("set_aside", [field("input", "Input", "expression"), field("reprocess_with", "Reprocess with", "text")]),
    { input: "wf.payload" },
  ),
];

export const ENTRY = field("entry", "On entry", "actions");
export const EXIT = field("exit", "On exit", "actions");
export const INITIAL = field("initial", "Begins in", "states");
export const FINAL = [field("failure", "Counts as a failure", "flag"), field("output", "Output", "expression")];
export const HISTORY = [
  field("deep", "Remember the innermost states", "flag"),
  field("target", "The first time, go to", "states"),
];
export const STATE = rare(DESCRIPTION);
export const TOP = [
  DESCRIPTION,
  field("guards", "Named guards", "map", { each: "guard", noun: "guard", blank: "true" }),
  ...rare(
    field("data", "Data at the start", "map", { each: "text", noun: "field", blank: "0" }),
    field("actions", "Named actions", "map", { each: "actions", noun: "action", blank: { sql: "select 1" } }),
    field("params", "Parameters", "map", {
      noun: "parameter",
      blank: {},
      fields: [
        field("type", "Type", TYPES),
        field("value", "Value", "text"),
        field("mode", "Mode", ["", "final", "default", "per_workflow"]),
        field("secret", "Secret", "flag"),
      ],
    }),
    field("on_step", "After every step", "actions"),
    field("time_zone", "Time zone", "text", "Europe/Berlin"),
    CALENDAR,
    RETRY,
    field("retention", "Keep ended instances for", "text", "forever"),
  ),
];
export const TRANSITION = [
  field("target", "Goes to", "states"),
  field("guard", "Only if", "guard", "(wf.data->>'amount')::numeric > 500"),
  field("actions", "Actions", "actions"),
  ...rare(field("internal", "Stay in the source", "flag"), DESCRIPTION),
];
export const FAILURES = [
  field("code", "Codes", "names", "402, card_declined"),
  field("kind", "Kinds", "names", "timeout"),
];
export const TIMERS = {
  delay: [field("delay", "Delay", "text", "2 days")],
  every: [field("every", "Period", "text", "1 hour"), ...rare(field("from", "Counted from", "expression"))],
  at: [field("at", "Time", "expression"), field("follow", "Follows the data", "flag")],
};
export const TIMER = rare(field("event", "Send this event instead", "text"), CALENDAR, field("id", "Id", "text"));
