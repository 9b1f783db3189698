import { structuredPatch } from "diff";
import { type ReactNode, useMemo } from "react";
import { Empty } from "./layout";
import { Code } from "./values";

export function Difference({ before, after }: { before: string; after: string }): ReactNode {
  const hunks = useMemo(
    () => structuredPatch("", "", before, after, "", "", { context: 4, timeout: 1000 })?.hunks,
    [before, after],
  );
  if (!hunks) return <Empty title="They differ too much to compare">Read each by itself.</Empty>;
  if (hunks.length === 0)
    return <Empty title="The texts are the same">At most the settings under which they are defined differ.</Empty>;
  const lines = hunks
    .flatMap((hunk) => [`@ line ${hunk.newStart}`, ...hunk.lines])
    .filter((line) => !line.startsWith("\\"));
  return (
    <Code>
      {lines.map((line, place) => {
        const Line = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
        return <Line key={place} className={line.startsWith("@") ? "change muted" : "change"}>{`${line}\n`}</Line>;
      })}
    </Code>
  );
}
