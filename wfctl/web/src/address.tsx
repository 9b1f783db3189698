// Every view has an address. Users' text stands only in its query, where it needs no special care.

import type { AnchorHTMLAttributes, MouseEvent, ReactNode } from "react";
import { navigate, usePathname, useSearch } from "wouter/use-browser-location";
import type { Arguments } from "./api";

export type Params = Partial<Record<string, string>>;

export const basePath = new URL(document.baseURI).pathname;

export function address(screen: string, params: Arguments = {}): string {
  const given = Object.entries(params).filter(([, value]) => value != null && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return basePath + screen + (query && `?${query}`);
}

export function useScreen(): string {
  return usePathname().slice(basePath.length);
}

export function useParams(): Params {
  return Object.fromEntries(new URLSearchParams(useSearch()));
}

/** Null if it could be nobody's. */
export function useIdParam(): string | null {
  return useParams().id?.match(/^\d{1,18}$/)?.[0] ?? null;
}

/** The present address with some of its parameters changed. */
export function useHere(): (changes: Arguments) => string {
  const [screen, params] = [useScreen(), useParams()];
  return (changes) => address(screen, { ...params, ...changes });
}

export function go(to: string): void {
  navigate(to);
}

export function Link({ to, ...rest }: { to: string } & AnchorHTMLAttributes<HTMLAnchorElement>): ReactNode {
  const follow = (event: MouseEvent): void => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(to);
  };
  return <a href={to} onClick={follow} {...rest} />;
}
