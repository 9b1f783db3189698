import { createContext, use } from "react";
import type { History } from "../history";
import type { Outline } from "../outline";
import type { Draft } from "../text/Draft";
import type { Path } from "../text/values";

/** A state by its name, which is null for the top level, and perhaps one of its links by id. */
export interface Selection {
  state: string | null;
  link?: string;
}

export interface Editing {
  draft: Draft;
  outline: Outline;
  history: History;
  /** The edit may also give what to select. If it is refused, the page says why. */
  change: (edit: (draft: Draft) => Draft | [Draft, Selection]) => void;
  select: (selection: Selection) => void;
  showInText: (path: Path) => void;
}

export const EditingContext = createContext<Editing | null>(null);

export function useEditing(): Editing {
  return use(EditingContext) as Editing;
}
