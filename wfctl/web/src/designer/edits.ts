// What pointing does to a draft.

import {
  isByEvent,
  isInside,
  type Link,
  linkId,
  outlineOf,
  type State,
  type Trigger,
  targetsOf,
  WORK_KEYS,
} from "./outline";
import { referencesTo } from "./references";
import { Draft } from "./text/Draft";
import { fieldsOf, itemsOf, namesOf, type Path, Unsafe } from "./text/values";
import type { Given } from "./text/writing";

export type Kind = "plain" | "parallel" | "final" | "choice" | "history";

/** How far back in the undo history a state's `initial` is looked for. */
const MOST_RECALLED = 50;

/** An edit that makes no sense. Its message says why. */
export class Refused extends Error {}

function find(draft: Draft, name: string | null): State {
  const state = outlineOf(draft).byName.get(name);
  if (!state) throw new Refused(`There is no state “${name}”`);
  return state;
}

export function freeName(stem: string, isTaken: (name: string) => boolean): string {
  let name = stem;
  for (let number = 2; isTaken(name); number++) name = `${stem}_${number}`;
  return name;
}

export function oneOrMore(names: string[]): Given | undefined {
  return names.length > 1 ? names : names[0];
}

/** Sets or removes a key of the map at `path`. Text there stands for a map that has it under `shorthand`. */
export function setField(draft: Draft, path: Path, key: string, given: Given | undefined, shorthand?: string): Draft {
  if (shorthand && typeof draft.get(path) === "string") {
    if (key === shorthand && typeof given === "string") return draft.set(path, given);
    return given === undefined && key !== shorthand ? draft : setField(draft.wrap(path, shorthand), path, key, given);
  }
  return given === undefined ? draft.remove([...path, key]) : draft.set([...path, key], given);
}

/** A super state begins in one of its states, and nothing else has an `initial`. */
function settleInitial(draft: Draft, name: string | null): Draft {
  const state = find(draft, name);
  const path = [...state.path, "initial"];
  if (state.type !== "super") return draft.remove(path);
  const outline = outlineOf(draft);
  const isOwn = (inner: string): boolean =>
    inner !== name && isInside(outline.byName.get(inner), outline.byName.get(name) as State);
  const [stated, first] = [
    namesOf(state.fields.get("initial")),
    state.children.find((it) => it.type !== "history")?.name,
  ];
  if (stated.length > 0 && stated.every(isOwn)) return draft;
  return setField(draft, state.path, "initial", oneOrMore(stated.filter(isOwn)) ?? first ?? undefined);
}

function settleAround(draft: Draft, state: State | null): Draft {
  return state ? settleAround(settleInitial(draft, state.name), state.parent) : draft;
}

export function addState(draft: Draft, parent: string | null, name: string, kind: Kind): Draft {
  const added = draft.set([...find(draft, parent).path, "states", name], kind === "plain" ? {} : { type: kind });
  return settleInitial(added, parent);
}

/** A state that becomes a super state again gets back the `initial` that it last had in the `past` texts. */
export function setKind(draft: Draft, name: string | null, kind: Kind, past: string[] = []): Draft {
  const { path, type } = find(draft, name);
  const next = setField(draft, path, "type", kind === "plain" ? undefined : kind);
  const [initial, lacksInitial] = [[...path, "initial"], !find(next, name).fields.has("initial")];
  if (type === "super" || find(next, name).type !== "super" || !lacksInitial) return settleInitial(next, name);
  for (const text of past.slice(-MOST_RECALLED).reverse()) {
    const earlier = new Draft(text);
    if (earlier.get(initial) == null || outlineOf(earlier).byName.get(name)?.type !== "super") continue;
    const isAllThatChanged = setKind(earlier, name, type as Kind).text === draft.text;
    return isAllThatChanged ? earlier : settleInitial(next.set(initial, earlier.passage(initial).alone()), name);
  }
  return settleInitial(next, name);
}

export function renameState(draft: Draft, name: string, to: string): Draft {
  const outline = outlineOf(draft);
  const state = outline.byName.get(name) as State;
  if (to === "" || outline.byName.has(to))
    throw new Refused(to ? `There is a state “${to}” already` : "A state needs a name");
  const references = referencesTo(outline, state, to);
  if (to === "all" && references.some((it) => it.path.at(-1) === "compensate"))
    throw new Refused("“compensate: all” would mean every state");
  return draft.rename([...references, { path: state.path, to, isKey: true }]);
}

export function moveState(draft: Draft, name: string, parent: string | null): Draft {
  const state = find(draft, name);
  const [passage, from] = [draft.passage(state.path), state.parent as State];
  const left = draft.prune(state.path, Math.max(from.path.length, 1), true);
  const moved = left.set([...find(left, parent).path, "states", name], passage);
  return settleAround(settleInitial(moved, parent), from);
}

/** With those inside it, and the transitions that lead there. */
export function removeState(draft: Draft, name: string): Draft {
  const outline = outlineOf(draft);
  const state = outline.byName.get(name) as State;
  const stays = (target: string): boolean => !isInside(outline.byName.get(target), state);
  let next = draft;
  for (const other of outline.all.filter((it) => !isInside(it, state))) {
    for (const link of other.links.toReversed().filter((it) => !targetsOf(it).every(stays))) {
      const rest = oneOrMore(targetsOf(link).filter(stays));
      next = rest ? setField(next, link.path, "target", rest, "target") : removeLink(next, link);
    }
    const usual = namesOf(other.fields.get("target"));
    if (!usual.every(stays)) next = setField(next, other.path, "target", oneOrMore(usual.filter(stays)));
  }
  return settleAround(next.prune(state.path, Math.max(state.path.length - 2, 1), true), state.parent);
}

export function removeLink(draft: Draft, link: Link): Draft {
  return draft.prune(link.path, link.source.path.length, true);
}

/** Also gives the new link's id. `given` is a target or a map. */
function appendLink(draft: Draft, source: State, trigger: Trigger, event: string, given: Given): [Draft, string] {
  const key = trigger === "on" && isByEvent(draft.get([...source.path, "on"])) ? event : undefined;
  const list = [...source.path, trigger, ...(key === undefined ? [] : [key])];
  const index = itemsOf(draft.get(list)).length;
  const next = draft.append(list, given);
  const path = itemsOf(next.get(list), list)[index]?.path ?? list;
  const id = linkId(source.name, trigger, key, index);
  if (trigger === "after") return [setField(next, path, "delay", "1 hour", "target"), id];
  return [trigger === "on" && key === undefined ? setField(next, path, "event", event, "target") : next, id];
}

function freeEvent(source: State, target?: string): string {
  const stem = target === undefined ? "event" : `to_${target.replace(/[\s*]+/g, "_")}`;
  return freeName(stem === "event" ? "notice" : stem, (it) => fieldsOf(source.fields.get("on")).has(it));
}

/** Without a trigger, it gets the one that its source most likely lacks. */
export function addLink(draft: Draft, name: string | null, target?: string, trigger?: Trigger): [Draft, string] {
  const source = find(draft, name);
  if (source.type === "final" || source.type === "history")
    throw new Refused(`A ${source.type} state has no transitions`);
  const canEndOtherwise = source.links.every((it) => it.trigger !== "on_done" || it.fields.get("guard") != null);
  const ends = WORK_KEYS.some((key) => source.fields.has(key)) && canEndOtherwise;
  const usual = source.type === "choice" ? "always" : ends ? "on_done" : "on";
  return appendLink(draft, source, trigger ?? usual, freeEvent(source, target), target ?? {});
}

/** Gives it another trigger, or puts it last under another event. */
export function relink(draft: Draft, link: Link, trigger: Trigger, event?: string): [Draft, string] {
  const { source, path, list } = link;
  const isAlone = event !== undefined && link.count === 1 && draft.get([...source.path, "on", event]) === undefined;
  if (isAlone) return [draft.rename([{ path: list, to: event, isKey: true }]), linkId(source.name, "on", event, 0)];
  const own = ["event", "delay", "every", "at", "follow", "from", "calendar", "id", "kind", "code"];
  const bare = own.reduce((it, key) => it.remove([...path, key]), draft);
  const passage = bare.passage(path);
  if (passage.value === null) throw new Unsafe("It is empty");
  return appendLink(removeLink(bare, link), source, trigger, event ?? freeEvent(source, targetsOf(link)[0]), passage);
}
