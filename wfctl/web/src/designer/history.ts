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
/** In place of a slot: the tab has saved or discarded its draft, and wants no other's instead. */
const DONE = "";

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

export interface Kept {
  text: string;
  base?: Base;
  /** When a tab last took or changed it. */
  keptAt?: number;
}

/** The drafts under that key, each with its slot in the storage, the newest first. */
function keptUnder(key: string): [string, Kept][] {
  return Object.keys(localStorage)
    .filter((slot) => slot.startsWith(PREFIX + key))
    .map((slot): [string, Kept | null] => [slot, JSON.parse(localStorage.getItem(slot) ?? "null")])
    .filter((entry): entry is [string, Kept] => entry[1] !== null)
    .sort(([, one], [, other]) => (other.keptAt ?? 0) - (one.keptAt ?? 0));
}

/** The write tells a tab that has it open to keep it elsewhere. */
function dropUnlessOpen(slot: string): void {
  localStorage.setItem(slot, "null");
  localStorage.removeItem(slot);
}

/**
 * Keeps one tab's draft of a workflow. Each draft has a slot of its own in localStorage, and a tab notes its slot in
 * sessionStorage. A tab without one takes over the newest, since its tab may be closed. If that tab is still open, it
 * sees the write and moves to a new slot. So no tab changes what another has.
 */
export class Keeper {
  /** What was there when the page opened. */
  readonly found?: Kept;
  private slot: string;
  private kept?: Kept;

  constructor(private readonly key: string) {
    const [own, all] = [sessionStorage.getItem(PREFIX + key), keptUnder(key)];
    const entry = own === DONE ? undefined : (all.find(([slot]) => slot === own) ?? all[0]);
    this.slot = entry?.[0] ?? this.newSlot();
    this.found = this.kept = entry?.[1];
  }

  /** Returns false if the browser has no room. */
  keep(draft?: Kept): boolean {
    if (!draft && !this.kept) return true;
    this.kept = draft;
    try {
      sessionStorage.setItem(PREFIX + this.key, draft ? this.slot : DONE);
      if (draft) localStorage.setItem(this.slot, JSON.stringify({ ...draft, keptAt: Date.now() }));
      else dropUnlessOpen(this.slot);
      return true;
    } catch {
      localStorage.removeItem(this.slot);
      return false;
    }
  }

  /** Guards the draft against other tabs, until what it returns is called. */
  watch(): () => void {
    // A bare removal is a sign-out, which must stand.
    const listen = ({ key, newValue }: StorageEvent): void => {
      if (key !== this.slot || newValue === null) return;
      this.slot = this.newSlot();
      this.keep(this.kept);
    };
    addEventListener("storage", listen);
    return () => removeEventListener("storage", listen);
  }

  /** It has been saved as the workflow of `savedKey`. That replaces the draft that this tab would have shown there. */
  finish(savedKey: string, { text, past }: History): void {
    this.keep();
    if (savedKey !== this.key) new Keeper(savedKey).keep();
    // Tabs that have since been closed can have left earlier stages of it.
    for (const [slot, it] of keptUnder(this.key)) if (it.text === text || past.includes(it.text)) dropUnlessOpen(slot);
  }

  private newSlot(): string {
    return `${PREFIX}${this.key} ${Math.random().toString(36).slice(2)}`;
  }
}

export function forgetKeptDrafts(): void {
  for (const storage of [localStorage, sessionStorage])
    for (const key of Object.keys(storage)) if (key.startsWith(PREFIX)) storage.removeItem(key);
}
