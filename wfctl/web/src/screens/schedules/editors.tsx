// Day plans and windows. A preview defines the text in a transaction that is rolled back.

import type { ReactNode } from "react";
import { useRow, useRows } from "../../api";
import { plural, timeOfDay, zone } from "../../format";
import { DialogButton } from "../../ui/Dialog";
import { Loaded } from "../../ui/layout";
import { Status, Time } from "../../ui/values";
import { type Column, type Item, ListEditor } from "./ListEditor";

interface Stored {
  name: string;
  source: string;
}

export interface Hours {
  day: string;
  hours: number;
}

function listOf(value: unknown): unknown[] {
  return value === undefined || value === "" ? [] : [value].flat();
}

function split(text: string): string[] {
  return text
    .split(",")
    .map((it) => it.trim())
    .filter(Boolean);
}

function oneOrList(values: unknown[]): unknown {
  return values.length === 1 ? values[0] : values;
}

function isRange(value: unknown): value is Item {
  return typeof value === "object" && value !== null;
}

/** The texts of a key, with commas between them. Its ranges are left as they are. */
function texts(key: string, label: string, example: string): Column {
  return {
    label,
    example,
    read: (item) =>
      listOf(item[key])
        .filter((it) => !isRange(it))
        .join(", "),
    write: (text, item) => [key, oneOrList([...split(text), ...listOf(item[key]).filter(isRange)])],
  };
}

/** A part of the first range among a plan's times. */
function rangePart(part: string, label: string, example: string): Column {
  return {
    label,
    example,
    read: (item) => String(listOf(item.times).find(isRange)?.[part] ?? ""),
    write: (text, item) => {
      const times = listOf(item.times);
      const old = times.find(isRange);
      const parts = Object.entries({ ...old, [part]: text.trim() }).filter(([, value]) => value !== "");
      return [
        "times",
        oneOrList([...(parts.length ? [Object.fromEntries(parts)] : []), ...times.filter((it) => it !== old)]),
      ];
    },
  };
}

function dayName(time: string): string {
  return new Date(time).toLocaleDateString(undefined, { weekday: "short", day: "numeric", month: "short" });
}

function NextRuns({ name, source }: Stored): ReactNode {
  return (
    <Loaded
      query={useRows<{ run_at: string; suspended: boolean }>("group_preview", { name, source }, { smooth: true })}
    >
      {(runs) => (
        <>
          <h3>{runs.length ? `The next runs, in ${zone}` : "No run in the next 35 days"}</h3>
          <dl className="input">
            {[...Map.groupBy(runs, (it) => dayName(it.run_at))].slice(0, 8).map(([day, times]) => (
              <div key={day}>
                <dt>{day}</dt>
                <dd>
                  {times
                    .slice(0, 4)
                    .map((it) => timeOfDay(it.run_at))
                    .join(", ")}
                  {times.length > 4 && ` and ${times.length - 4} more`}{" "}
                  {times.some((it) => it.suspended) && <Status of="suspended" />}
                </dd>
              </div>
            ))}
          </dl>
        </>
      )}
    </Loaded>
  );
}

export function EditGroup({ name, source }: Stored): ReactNode {
  const columns = [
    texts("days", "Days", "weekdays, last"),
    texts("times", "At", "no fixed time"),
    rangePart("every", "Every", ""),
    rangePart("from", "From", ""),
    rangePart("to", "To", ""),
  ];
  return (
    <DialogButton label="Edit">
      <ListEditor
        title={`Edit ${name}`}
        name={name}
        source={source}
        operation="save_group"
        path={["schedule", "day_plans"]}
        noun="plan"
        columns={columns}
        blank={{ days: "saturday", times: "12:00" }}
        preview={(text) => <NextRuns name={name} source={text} />}
      />
    </DialogButton>
  );
}

function NextWindow({ name, source }: Stored): ReactNode {
  const preview = useRow<{
    active_until: string | null;
    next_from: string | null;
    skipped: { name: string; runs: number }[];
  }>("suspension_preview", { name, source }, { smooth: true });
  return (
    <Loaded query={preview}>
      {(found) =>
        found && (
          <>
            <h3>With these windows</h3>
            <dl className="input">
              <div>
                <dt>Now</dt>
                <dd>
                  {found.active_until ? (
                    <>
                      Suspended until <Time at={found.active_until} exact />
                    </>
                  ) : (
                    "Not suspended"
                  )}
                </dd>
              </div>
              <div>
                <dt>Next window</dt>
                <dd>
                  <Time at={found.next_from} exact />
                </dd>
              </div>
              {found.skipped.map((it) => (
                <div key={it.name}>
                  <dt>{it.name}</dt>
                  <dd>{plural(it.runs, "run")} suspended in the next week</dd>
                </div>
              ))}
            </dl>
          </>
        )
      }
    </Loaded>
  );
}

export function EditSuspension({ name, source }: Stored): ReactNode {
  const columns = [texts("from", "From", "saturday 08:00"), texts("to", "To", "2030-12-27 00:00")];
  return (
    <DialogButton label="Edit">
      <ListEditor
        title={`Edit ${name}`}
        name={name}
        source={source}
        operation="save_suspension"
        path={["windows"]}
        noun="window"
        columns={columns}
        blank={{ from: "sunday 02:00", to: "sunday 04:00" }}
        preview={(text) => <NextWindow name={name} source={text} />}
      />
    </DialogButton>
  );
}

export function OpenHours({ days }: { days: Hours[] }): ReactNode {
  return (
    <span className="hours">
      {days.map(({ day, hours }) => (
        <span key={day} className={hours ? "busy" : "plain"} title={dayName(`${day}T12:00`)}>
          <span>{new Date(`${day}T12:00`).toLocaleDateString(undefined, { weekday: "narrow" })}</span>
          <strong>{hours ? Math.round(hours * 10) / 10 : "–"}</strong>
        </span>
      ))}
    </span>
  );
}

function NextHours({ name, source }: Stored): ReactNode {
  return (
    <Loaded query={useRows<Hours>("calendar_preview", { name, source }, { smooth: true })}>
      {(days) => (
        <>
          <h3>Hours open in the next two weeks</h3>
          <OpenHours days={days} />
        </>
      )}
    </Loaded>
  );
}

export function EditCalendar({ name, source }: Stored): ReactNode {
  const columns = [texts("days", "Days", "weekdays, december 24"), texts("hours", "Hours", "closed")];
  return (
    <DialogButton label="Edit">
      <ListEditor
        title={`Edit ${name}`}
        name={name}
        source={source}
        operation="save_calendar"
        path={["day_plans"]}
        noun="plan"
        columns={columns}
        blank={{ days: "december 24", hours: [] }}
        preview={(text) => <NextHours name={name} source={text} />}
      />
    </DialogButton>
  );
}
