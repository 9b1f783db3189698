import { useMutation } from "@tanstack/react-query";
import { Trash2 } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { useParams } from "../../address";
import { run, useRows } from "../../api";
import type { Param } from "../../chart/chart";
import { plural } from "../../format";
import { useMay } from "../../rights";
import { Action } from "../../ui/Action";
import { Input, valuesOf } from "../../ui/fields";
import { Card, Empty, Fault, Loaded, Pager } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { useDraft } from "../../ui/useDraft";
import { Status } from "../../ui/values";
import { type Cells, cellsOf, fromCsv, rowAsJson, type StoredRow, textOf, toCsv } from "./cells";

const PAGE = 200;

/** Null cells delete the row. */
interface Edit {
  cells: Cells | null;
  stored?: StoredRow;
}

async function allRows(workflow: string): Promise<StoredRow[]> {
  const rows: StoredRow[] = [];
  for (let page = PAGE; page === PAGE; ) {
    const found = await run<StoredRow>("rows", { workflow, after: rows.at(-1)?.row_name });
    rows.push(...found);
    page = found.length;
  }
  return rows;
}

function download(name: string, text: string): void {
  const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function Rows({ name, params: all }: { name: string; params: Param[] }): ReactNode {
  const params = all.filter((it) => it.mode !== "final");
  const stored = useRows<StoredRow>("rows", { workflow: name, after: useParams().after });
  const [edits = new Map<string, Edit>(), setEdits] = useDraft<Map<string, Edit>>(`rows of ${name}`);
  const [mayEdit, picker] = [useMay()("operate", name), useRef<HTMLInputElement>(null)];
  const exporting = useMutation({
    mutationFn: async () => download(`${name}.csv`, toCsv(await allRows(name), params)),
  });
  const importing = useMutation({
    mutationFn: async (file: File) => {
      const [read, next] = [fromCsv(await file.arrayBuffer(), params), new Map(edits)];
      const present = new Map((await allRows(name)).map((row) => [row.row_name, row]));
      for (const [rowName, given] of read) {
        const row = present.get(rowName);
        const before = row && cellsOf(row, params);
        const cells = new Map([...(before ?? []), ...given]);
        if (!before || rowAsJson(cells, params, row) !== rowAsJson(before, params, row))
          next.set(rowName, { cells, stored: row });
      }
      setEdits(next.size > 0 ? next : undefined);
    },
  });
  const edit = (rowName: string, change: Edit): void => setEdits(new Map(edits).set(rowName, change));
  const saved = [...edits].flatMap(([key, { cells, stored }]) =>
    cells ? [`${JSON.stringify(key)}: ${rowAsJson(cells, params, stored)}`] : [],
  );
  const deleted = [...edits].filter(([, it]) => !it.cells && it.stored).map(([key]) => key);
  const seen = Object.fromEntries([...edits].map(([key, it]) => [key, it.stored?.stamp ?? null]));
  const error = importing.error ?? exporting.error;

  const table = (page: StoredRow[]): ReactNode => {
    const shown = new Map(
      page.map((row): [string, Edit] => [row.row_name, { cells: cellsOf(row, params), stored: row }]),
    );
    for (const [key, change] of edits) if (shown.has(key) || shown.size < 2 * PAGE) shown.set(key, change);
    type Line = [string, Edit];
    const cell =
      (param: Param) =>
      ([key, { cells, stored }]: Line) => {
        const usual = stored && !stored.given.includes(param.name) ? textOf(stored, param) : undefined;
        const text = cells?.get(param.name) ?? "";
        if (!mayEdit) return text || <span className="muted">{usual}</span>;
        return (
          <input
            aria-label={`${param.name} of ${key}`}
            value={text}
            placeholder={usual}
            onChange={(event) => edit(key, { stored, cells: new Map(cells).set(param.name, event.target.value) })}
          />
        );
      };
    return (
      <div className="sheet">
        <Table
          rows={[...shown].filter(([, it]) => it.cells)}
          empty={
            <Empty title="No rows">A row gives the parameters for one instance. Add one, or import a CSV file.</Empty>
          }
          columns={{
            Row: ([key]) => (
              <>
                {key} {edits.has(key) && <Status of="warning">unsaved</Status>}
              </>
            ),
            ...Object.fromEntries(
              params.map((param) => [` ${param.name} · ${param.secret ? "secret" : param.type}`, cell(param)]),
            ),
            _Delete: ([key, it]) =>
              mayEdit && (
                <button
                  type="button"
                  className="quiet"
                  aria-label={`Delete ${key}`}
                  onClick={() => edit(key, { ...it, cells: null })}
                >
                  <Trash2 size={14} />
                </button>
              ),
          }}
        />
        {mayEdit && (
          <form
            className="inline adding"
            onSubmit={(event) => {
              event.preventDefault();
              const key = valuesOf(event.currentTarget).name ?? "";
              if (!shown.get(key)?.cells) edit(key, { ...shown.get(key), cells: new Map() });
              event.currentTarget.reset();
            }}
          >
            <Input label="New row" name="name" required />
            <button type="submit">Add</button>
          </form>
        )}
        <Pager name="after" label="Next" next={page.length === PAGE ? page.at(-1)?.row_name : null} />
      </div>
    );
  };

  const actions = (
    <>
      <button type="button" onClick={() => exporting.mutate()}>
        Export CSV
      </button>
      {mayEdit && (
        <button type="button" onClick={() => picker.current?.click()}>
          Import CSV
        </button>
      )}
      <input
        ref={picker}
        type="file"
        accept=".csv,.tsv,.txt"
        hidden
        onChange={({ target }) => {
          if (target.files?.[0]) importing.mutate(target.files[0]);
          target.value = "";
        }}
      />
      {edits.size > 0 && (
        <>
          <button type="button" onClick={() => setEdits()}>
            Undo changes
          </button>
          <Action
            label="Save"
            look="primary"
            title="Save the rows"
            notice="Saved"
            operation="set_rows"
            args={{
              workflow: name,
              rows: `{${saved.join(", ")}}`,
              deleted: JSON.stringify(deleted),
              seen: JSON.stringify(seen),
            }}
            onDone={() => setEdits()}
          >
            <p>
              This writes {plural(saved.length, "row")} and deletes {deleted.length}, all or none. Instances that exist
              keep their values.
            </p>
          </Action>
        </>
      )}
    </>
  );
  return (
    <Card title="Rows of parameters" actions={actions}>
      {error && <Fault error={error} />}
      <Loaded query={stored}>{table}</Loaded>
    </Card>
  );
}
