import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { run, useRows } from "../../api";
import { restingStates, useChart } from "../../chart/chart";
import { count, plural } from "../../format";
import { ShowSql, useChange } from "../../ui/Action";
import { Buttons, Dialog, DialogButton } from "../../ui/Dialog";
import { Select } from "../../ui/fields";
import { Empty, Fault } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Status } from "../../ui/values";

interface Outcome {
  outcome: string;
  from_version: number;
  detail: string | null;
  instances: number;
  example: string;
}

function Migration({ name, newest }: { name: string; newest: number }): ReactNode {
  const [version, setVersion] = useState(newest);
  const [map, setMap] = useState(new Map<string, string>());
  const chart = useChart(name, version).data?.chart;
  const states = chart ? restingStates(chart) : [];
  const occupied = useRows<{ state: string }>("state_counts", { workflow: name, whole: true }).data ?? [];
  const missing = chart ? [...new Set(occupied.map((it) => it.state))].filter((state) => !states.includes(state)) : [];
  const args = {
    workflow: name,
    version,
    state_map: JSON.stringify(Object.fromEntries([...map].filter(([, to]) => to))),
  };
  const preview = useMutation({ mutationFn: () => run<Outcome>("migration_preview", args) });
  const migration = useChange("migrate", "Migrated");
  const affected = preview.data?.filter((it) => it.outcome !== "unchanged").reduce((sum, it) => sum + it.instances, 0);
  const error = migration.error ?? preview.error;
  return (
    <Dialog title={`Migrate the unfinished instances of ${name}`} isWide>
      <form
        onChange={() => preview.reset()}
        onSubmit={(event) => {
          event.preventDefault();
          preview.mutate();
        }}
      >
        <div className="filters">
          <Select
            label="To version"
            value={version}
            options={Array.from({ length: newest }, (_, place) => String(newest - place))}
            onChange={(event) => {
              setVersion(Number(event.target.value));
              setMap(new Map());
            }}
          />
          {missing.map((state) => (
            <Select
              key={state}
              label={`${state} becomes`}
              value={map.get(state) ?? ""}
              options={[["", "No state"], ...states]}
              onChange={(event) => setMap(new Map(map).set(state, event.target.value))}
            />
          ))}
        </div>
        {preview.data && (
          <div className="card">
            <Table
              rows={preview.data}
              empty={<Empty title="No unfinished instances">New ones start on the newest version.</Empty>}
              columns={{
                Outcome: (it) => <Status of={it.outcome} />,
                "#Instances": (it) => count(it.instances),
                "#From": (it) => `v${it.from_version}`,
                Changes: (it) => it.detail,
                "Such as": (it) => it.example,
              }}
            />
          </div>
        )}
        <ShowSql operation="migrate" args={args} />
        {error && <Fault error={error} />}
        <Buttons>
          {affected ? (
            <button
              type="button"
              className="primary"
              disabled={migration.isPending}
              onClick={() => migration.mutate(args)}
            >{`Migrate ${plural(affected, "instance")}`}</button>
          ) : (
            <button type="submit" className="primary" disabled={preview.isPending}>
              Preview
            </button>
          )}
        </Buttons>
      </form>
    </Dialog>
  );
}

export function Migrate(props: { name: string; newest: number }): ReactNode {
  return (
    <DialogButton label="Migrate">
      <Migration {...props} />
    </DialogButton>
  );
}
