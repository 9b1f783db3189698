import type { ReactNode } from "react";

interface Props<T> {
  rows: T[];
  /** By heading. One that begins with "#" is of numbers, and one that begins with "_" is of buttons. */
  columns: Record<string, (row: T) => ReactNode>;
  empty?: ReactNode;
}

function classOf(heading: string): string | undefined {
  return { "#": "number", _: "buttons" }[heading.charAt(0)];
}

export function Table<T>({ rows, columns, empty }: Props<T>): ReactNode {
  if (rows.length === 0) return empty;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div className="scroll" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {Object.keys(columns).map((heading) => (
              <th key={heading} scope="col" className={classOf(heading)}>
                <span className={heading.startsWith("_") ? "unseen" : undefined}>{heading.replace(/^[#_]/, "")}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, place) => (
            <tr key={place}>
              {Object.entries(columns).map(([heading, cell]) => (
                <td key={heading} className={classOf(heading)}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
