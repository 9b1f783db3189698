// What the signed-in role may do, so that no page offers more.

import { createContext, use } from "react";

export type Kind = "workflow" | "group" | "suspension" | "lookup" | "calendar";
export type Right = "start" | "send" | "work" | "operate" | "own";

export interface Me {
  role: string;
  database: string;
  actor: string | null;
  is_standby: boolean;
  may_define: boolean;
  rights: { kind: string; name: string; is_owner: boolean; privileges: string[] }[];
}

export const MeContext = createContext<(Me & { readOnly: boolean }) | null>(null);

export function useMay(): (right: Right, name: string, kind?: Kind) => boolean {
  const me = use(MeContext);
  return (right, name, kind = "workflow") => {
    const mine = me?.readOnly ? undefined : me?.rights.find((it) => it.kind === kind && it.name === name);
    return mine !== undefined && (right === "own" ? mine.is_owner : mine.privileges.includes(right));
  };
}

export function useReadableWorkflows(): string[] {
  const rights = use(MeContext)?.rights ?? [];
  return rights.filter((it) => it.kind === "workflow" && it.privileges.includes("read")).map((it) => it.name);
}
