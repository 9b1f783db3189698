// Running the console's statements, which are in ../../sql.

import { keepPreviousData, QueryClient, type UseQueryResult, useQuery } from "@tanstack/react-query";

export type Arguments = Record<string, string | number | boolean | null | undefined>;

export class Failure extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly code?: string,
    readonly detail?: string,
    readonly hint?: string,
  ) {
    super(message);
  }

  get isOutage(): boolean {
    return this.status === 0 || this.status >= 502;
  }
}

export const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: "always" }, mutations: { networkMode: "always" } },
});

export async function request<T>(method: string, path: string, body?: unknown): Promise<T> {
  const init = { method, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, init).catch(() => {
    throw new Failure("the console cannot be reached", 0);
  });
  if (response.ok) return response.json();
  const told = await response.json().catch(() => ({ message: `the console has answered ${response.status}` }));
  if (response.status === 401) void queries.invalidateQueries({ queryKey: ["session"] });
  throw new Failure(told.message, response.status, told.code, told.detail, told.hint);
}

function asText(args: Arguments): Record<string, string | null> {
  return Object.fromEntries(Object.entries(args).map(([name, value]) => [name, value == null ? null : String(value)]));
}

export async function run<T>(operation: string, args: Arguments = {}): Promise<T[]> {
  try {
    return await request<T[]>("POST", `run/${operation}`, asText(args));
  } catch (error) {
    // The shell watches that statement, to tell of an outage and of its end.
    if (error instanceof Failure && error.isOutage && operation !== "me")
      void queries.invalidateQueries({ queryKey: ["me"] });
    throw error;
  }
}

export function show(operation: string, args: Arguments): Promise<string> {
  return request("POST", `show/${operation}`, asText(args));
}

const lastDuration = new Map<string, number>();

interface Reading {
  enabled?: boolean;
  /** Read again while the tab is shown: every 5 seconds, or less often so as to take a 200th of the time. */
  live?: boolean;
  /** Keep showing the last rows while those for other arguments load. */
  smooth?: boolean;
}

function useStatement<Row, T>(
  operation: string,
  args: Arguments,
  reading: Reading,
  select: (rows: Row[]) => T,
): UseQueryResult<T> {
  return useQuery({
    queryKey: [operation, args],
    queryFn: async () => {
      const began = performance.now();
      return run<Row>(operation, args).finally(() => lastDuration.set(operation, performance.now() - began));
    },
    select,
    enabled: reading.enabled,
    placeholderData: reading.smooth ? keepPreviousData : undefined,
    refetchInterval: () => reading.live === true && Math.max(5000, 200 * (lastDuration.get(operation) ?? 0)),
  });
}

export function useRows<T>(operation: string, args: Arguments = {}, reading: Reading = {}): UseQueryResult<T[]> {
  return useStatement(operation, args, reading, (rows: T[]) => rows);
}

export function useRow<T>(operation: string, args: Arguments = {}, reading: Reading = {}): UseQueryResult<T | null> {
  return useStatement(operation, args, reading, (rows: T[]) => rows[0] ?? null);
}
