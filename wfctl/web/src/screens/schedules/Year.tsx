// A group's year at a glance, and any day of it, in the browser's zone.

import type { ReactNode } from "react";
import { address, Link, useHere, useParams } from "../../address";
import { useRows } from "../../api";
import { plural, timeOfDay, toLocalInput, zone } from "../../format";
import { Card, Empty, Fault, Loaded } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Status } from "../../ui/values";

/** From a Monday. */
const WEEK = Array.from({ length: 7 }, (_, day) => new Date(2024, 0, day + 1));

function dayOf(date: Date): string {
  return toLocalInput(date.toISOString()).slice(0, 10);
}

function Day({ name, day }: { name: string; day: string }): ReactNode {
  const times = useRows<{ run_at: string; suspended: boolean | null; id: string | null; status: string | null }>(
    "day",
    { name, day, zone },
  );
  return (
    <Card title={new Date(`${day}T12:00`).toLocaleDateString(undefined, { dateStyle: "full" })}>
      <Loaded query={times}>
        {(rows) => (
          <Table
            rows={rows}
            empty={<Empty title="No run on this day">Choose a shaded one.</Empty>}
            columns={{
              Time: (it) =>
                it.id ? <Link to={address("run", { id: it.id })}>{timeOfDay(it.run_at)}</Link> : timeOfDay(it.run_at),
              Status: (it) => (
                <Status
                  of={
                    it.status ??
                    (it.suspended ? "suspended" : Date.parse(it.run_at) < Date.now() ? "no record" : "planned")
                  }
                />
              ),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Year({ name }: { name: string }): ReactNode {
  const [params, here, today] = [useParams(), useHere(), dayOf(new Date())];
  const chosen = /^[1-9]\d{3}-\d\d-\d\d$/.test(params.day ?? "") ? (params.day as string) : today;
  const year = Number(chosen.slice(0, 4));
  const span = { name, zone, from: `${year}-01-01`, to: `${year + 1}-01-01` };
  const planned = useRows<{ day: string; runs: number; suspended: number }>("planned_days", span);
  const past = useRows<{ day: string; failed: number }>("past_days", span);
  const [plans, failures] = [
    new Map(planned.data?.map((it) => [it.day, it])),
    new Map(past.data?.map((it) => [it.day, it.failed])),
  ];
  const most = Math.max(1, ...[...plans.values()].map((it) => it.runs));

  const cell = (date: Date): ReactNode => {
    const day = dayOf(date);
    const { runs = 0, suspended = 0 } = plans.get(day) ?? {};
    const failed = failures.get(day) ?? 0;
    const look = failed ? "bad" : suspended ? "warn" : runs === 0 ? "" : runs > most / 2 ? "busy full" : "busy";
    const meaning = [
      `${day}: ${plural(runs, "run")}`,
      suspended && `${suspended} suspended`,
      failed && `${failed} failed`,
    ]
      .filter(Boolean)
      .join(", ");
    return (
      <Link
        key={day}
        to={here({ day })}
        className={look}
        title={meaning}
        aria-label={meaning}
        aria-current={day === chosen ? "date" : undefined}
        style={{ gridColumn: ((date.getDay() + 6) % 7) + 1 }}
      >
        {date.getDate()}
      </Link>
    );
  };
  const months = Array.from({ length: 12 }, (_, month) => new Date(year, month, 1, 12));
  const actions = (
    <>
      <Status of="running">planned</Status>
      <Status of="suspended" />
      <Status of="failed" />
      {[year - 1, year + 1].map((other) => (
        <Link key={other} className="button" to={here({ day: `${other}-01-01` })}>
          {other}
        </Link>
      ))}
    </>
  );
  return (
    <div className="split year-and-day">
      <Card title={`${year}, in ${zone}`} actions={actions}>
        {planned.error && <Fault error={planned.error} />}
        <div className="year padded" aria-busy={planned.isPending}>
          {months.map((first) => (
            <div key={first.getMonth()} className="month">
              <h3>{first.toLocaleDateString(undefined, { month: "long" })}</h3>
              {WEEK.map((day) => (
                <small key={day.getDay()} aria-hidden="true">
                  {day.toLocaleDateString(undefined, { weekday: "narrow" })}
                </small>
              ))}
              {Array.from({ length: new Date(year, first.getMonth() + 1, 0).getDate() }, (_, day) =>
                cell(new Date(year, first.getMonth(), day + 1, 12)),
              )}
            </div>
          ))}
        </div>
      </Card>
      <Day name={name} day={chosen} />
    </div>
  );
}
