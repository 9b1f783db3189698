// Input that has not been saved outlasts a visit to another screen, but not a sign-out.

import { useState } from "react";

const drafts = new Map<string, unknown>();

addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

export function forgetDrafts(): void {
  drafts.clear();
}

/** Setting it to nothing forgets it. */
export function useDraft<T>(name: string): [T | undefined, (value?: T) => void] {
  const [value, setValue] = useState(drafts.get(name) as T | undefined);
  const keep = (next?: T): void => {
    if (next === undefined) drafts.delete(name);
    else drafts.set(name, next);
    setValue(next);
  };
  return [value, keep];
}
