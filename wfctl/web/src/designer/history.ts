// A draft's text with its undo and redo. It is kept in the browser, so that it outlasts a reload.

export interface History {
  text: string;
  past: string[];
  future: string[];
  /** When it was last typed in. */
  typedAt?: number;
}

/** The stored version that a draft began as. */
export interface Base {
  name: string;
  version: number;
  source: string;
}

const MOST_UNDOS = 500;
const PREFIX = "draft ";

export function edited(history: History, text: string, typedAt?: number): History {
  if (text === history.text) return history;
  const goesOn = typedAt !== undefined && history.typedAt !== undefined && typedAt - history.typedAt < 1000;
  return {
    text,
    past: goesOn ? history.past : [...history.past.slice(1 - MOST_UNDOS), history.text],
    future: [],
    typedAt,
  };
}

export function undone({ text, past, future }: History): History {
  const last = past.at(-1);
  return last === undefined
    ? { text, past, future }
    : { text: last, past: past.slice(0, -1), future: [...future, text] };
}

export function redone({ text, past, future }: History): History {
  const back = undone({ text, past: future, future: past });
  return { text: back.text, past: back.future, future: back.past };
}

export function keptDraft(key: string): { text: string; base?: Base } | null {
  return JSON.parse(localStorage.getItem(PREFIX + key) ?? "null");
}

/** Returns false if the browser has no room. */
export function keepDraft(key: string, draft: { text: string; base?: Base } | null): boolean {
  localStorage.removeItem(PREFIX + key);
  try {
    if (draft) localStorage.setItem(PREFIX + key, JSON.stringify(draft));
    return true;
  } catch {
    return false;
  }
}

export function forgetKeptDrafts(): void {
  for (const key of Object.keys(localStorage)) if (key.startsWith(PREFIX)) localStorage.removeItem(key);
}
