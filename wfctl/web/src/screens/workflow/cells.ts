// A row of parameters as cells of text, and as CSV. An empty cell leaves the parameter to the definition.

import Papa from "papaparse";
import type { Param } from "../../chart/chart";

export interface StoredRow {
  row_name: string;
  given: string[];
  stamp: string;
  /** Each as its name and its JSON. */
  values: [string, string][];
}

export type Cells = Map<string, string>;

const NAME_COLUMN = "row_name";
/** What a spreadsheet would take for a formula, even after quotes like the one that is put before it. */
const FORMULA = /^(?!-\d+(\.\d+)?$)'*[=+\-@\t\r]/;

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

function takesJson(param: Param): boolean {
  return ["json", "object", "array"].includes(param.type);
}

export function textOf(row: StoredRow, param: Param): string {
  const json = row.values.find(([name]) => name === param.name)?.[1] ?? "";
  const text: string = json.startsWith('"') ? JSON.parse(json) : json;
  return takesJson(param) && isJson(text) ? json : text;
}

export function cellsOf(row: StoredRow, params: Param[]): Cells {
  return new Map(params.filter((it) => row.given.includes(it.name)).map((it) => [it.name, textOf(row, it)]));
}

/** Built as text, which keeps every digit. */
export function rowAsJson(cells: Cells, params: Param[], stored?: StoredRow): string {
  const fields = params.flatMap((param) => {
    const text = cells.get(param.name) ?? "";
    const isKept = stored?.given.includes(param.name) && textOf(stored, param) === text;
    const kept = isKept ? stored?.values.find(([name]) => name === param.name)?.[1] : undefined;
    const json = kept ?? (takesJson(param) && isJson(text) ? text : text && JSON.stringify(text));
    return json ? [`${JSON.stringify(param.name)}: ${json}`] : [];
  });
  return `{${fields.join(", ")}}`;
}

export function toCsv(rows: StoredRow[], params: Param[]): string {
  const lines = rows.map((row) => [row.row_name, ...params.map((it) => cellsOf(row, [it]).get(it.name) ?? "")]);
  // Without the byte order mark, Excel misreads UTF-8.
  return `\ufeff${Papa.unparse([[NAME_COLUMN, ...params.map((it) => it.name)], ...lines], { escapeFormulae: FORMULA })}`;
}

export function fromCsv(bytes: ArrayBuffer, params: Param[]): Map<string, Cells> {
  let text: string;
  try {
    text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("the file is not in UTF-8. Save it as “CSV UTF-8”");
  }
  const transform = (cell: string): string => (cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1) : cell);
  const { data, errors } = Papa.parse<string[]>(text, {
    skipEmptyLines: "greedy",
    transform,
    delimitersToGuess: [",", ";", "\t"],
  });
  const broken = errors.find((it) => it.type === "Quotes");
  if (broken) throw new Error(`row ${(broken.row ?? 0) + 1} of the file: ${broken.message}`);
  const headings = (data[0] ?? []).map((it) => it.trim());
  const wrong = headings.find(
    (it, place) => headings.indexOf(it) < place || (it !== NAME_COLUMN && !params.some(({ name }) => name === it)),
  );
  if (!headings.includes(NAME_COLUMN)) throw new Error(`the file has no column “${NAME_COLUMN}”`);
  if (wrong !== undefined)
    throw new Error(`the column “${wrong}” is there twice, or is no parameter that a row can set`);
  const rows = new Map<string, Cells>();
  for (const [place, line] of data.slice(1).entries()) {
    const cells = new Map(headings.map((heading, column) => [heading, line[column] ?? ""]));
    const name = cells.get(NAME_COLUMN) ?? "";
    const fault =
      line.length !== headings.length
        ? `has ${line.length} cells, not ${headings.length}`
        : name === ""
          ? "has no name"
          : rows.has(name) && `repeats “${name}”`;
    if (fault) throw new Error(`row ${place + 2} of the file ${fault}`);
    rows.set(name, cells);
  }
  return rows;
}
