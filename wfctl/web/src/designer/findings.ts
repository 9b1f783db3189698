// What the engine says of a draft.

import { useQuery } from "@tanstack/react-query";
import { run } from "../api";
import { type Outline, type State, stateAt } from "./outline";
import type { Source } from "./text/source";
import { fieldsOf, type Value } from "./text/values";

export interface Finding {
  severity: "error" | "warning";
  line: number;
  column_no: number;
  message: string;
  hint: string | null;
}

const NONE: Finding[] = [];

export function useFindings(text: string): { findings: Finding[]; isCurrent: boolean; error: Error | null } {
  const { data, error, isPlaceholderData } = useQuery({
    queryKey: ["validate", text],
    queryFn: () => run<Finding>("validate", { source: text }),
    placeholderData: (last) => last,
    gcTime: 0,
  });
  return { findings: data ?? NONE, isCurrent: data !== undefined && !isPlaceholderData, error };
}

export function findingsByState(source: Source, outline: Outline, findings: Finding[]): Map<State, Finding[]> {
  const starts = [0, ...[...source.text.matchAll(/\n/g)].map((it) => it.index + 1)];
  return Map.groupBy(findings, (it) => stateAt(source, outline.top, (starts[it.line - 1] ?? 0) + it.column_no - 1));
}

/** Those who do not own a workflow get its source with stars in place of its secrets and private data. */
export function isMasked({ top }: Outline): boolean {
  const hasMask = (value: Value | undefined): boolean =>
    value === "********" || (Array.isArray(value) ? value : [...fieldsOf(value).values()]).some(hasMask);
  return hasMask(top.fields.get("private")) || hasMask(top.fields.get("params"));
}
