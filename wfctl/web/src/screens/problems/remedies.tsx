// The actions of wf_resolve_problem, in words.

import type { ReactNode } from "react";
import { restingStates, useChart } from "../../chart/chart";
import { Select } from "../../ui/fields";

export const REMEDIES = [
  { action: "retry", label: "Retry", effect: "The work is tried again, with a full set of retries." },
  {
    action: "skip",
    label: "Skip",
    effect:
      "A failed event or timer is dropped. After a job, a task or a join, the instance goes on as if that were done.",
  },
  { action: "move", label: "Move", effect: "The instance jumps to a state, with exit and entry actions." },
  { action: "restart", label: "Restart", effect: "The instance starts from the beginning, and keeps its data." },
  {
    action: "restart_problem_flow",
    label: "Restart flow",
    effect: "The problem stays open, and the flow that asks an operator starts afresh.",
  },
  { action: "cancel", label: "Stop instance", effect: "The instance is stopped for good." },
];

export function TargetField({ workflow, version }: { workflow: string; version?: number | null }): ReactNode {
  const chart = useChart(workflow, version).data?.chart;
  return (
    <Select
      label="To the state"
      name="target"
      required
      options={[["", "Choose…"], ...(chart ? restingStates(chart) : [])]}
    />
  );
}
