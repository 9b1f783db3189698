// The one filter that serves both the list and its bulk actions.

import type { Params } from "../../address";
import { run } from "../../api";

export interface Listed {
  id: string;
  key: string;
  version: number;
  status: string;
  completion: string | null;
  states: string[];
  open_problems: number;
  created_at: string;
  updated_at: string;
}

export interface Found {
  instances: Listed[];
  /** The id below which the search goes on. */
  next: string | null;
}

export function filterOf({ workflow, status, state, version, key, from, to, field, value }: Params): Params {
  return { workflow, status, state, version, key, from, to, field, value };
}

const PAGE = 50;

/** Few are looked at first. If those do not fill the page, more are, up to a bound. */
export async function findPage(filter: Params, before: string | undefined): Promise<Found> {
  const page: Found = { instances: [], next: before ?? null };
  for (const stretch of [200, 2000, 15000]) {
    const [found] = (await run<Found>("instances", {
      ...filter,
      before: page.next,
      look_at: stretch,
      max_rows: PAGE - page.instances.length,
    })) as [Found];
    page.instances.push(...found.instances);
    page.next = found.next;
    if (page.next === null || page.instances.length === PAGE) break;
  }
  return page;
}

export async function* findUnfinished(filter: Params): AsyncGenerator<Listed[]> {
  const args = { ...filter, status: filter.status ?? "unfinished", look_at: 5000, max_rows: 5000 };
  let before: string | null = null;
  do {
    const [found] = (await run<Found>("instances", { ...args, before })) as [Found];
    yield found.instances.filter((it) => it.completion === null);
    before = found.next;
  } while (before !== null);
}
