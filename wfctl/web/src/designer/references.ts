// Every place in a definition that names a state.

import { type Outline, type State, TRIGGERS } from "./outline";
import type { Renaming } from "./text/Draft";
import { fieldsOf, itemsOf, type Path, type Value, valueAt } from "./text/values";

export function referencesTo(outline: Outline, state: State, to: string): Renaming[] {
  const [found, keys, name] = [[] as Renaming[], [] as Renaming[], state.name];
  const root = outline.top.fields;
  // A subprocess's loop has its state's name, unless it is given one.
  const namesLoop = state.fields.has("subprocess") && !fieldsOf(state.fields.get("subprocess")).has("loop");
  const items = (path: Path): { value: Value; path: Path }[] => itemsOf(valueAt(root, path), path);
  const names = (path: Path, prefix = ""): void => {
    for (const item of items(path)) if (item.value === prefix + name) found.push({ path: item.path, to: prefix + to });
  };
  const guard = (path: Path): void => {
    for (const item of items(path).filter((it) => typeof it.value !== "string")) {
      if (Array.isArray(item.value)) guard(item.path);
      names([...item.path, "in"]);
      for (const key of ["not", "any"]) guard([...item.path, key]);
    }
  };
  const actions = (path: Path): void => {
    for (const item of items(path)) {
      guard([...item.path, "if"]);
      for (const key of ["then", "else"]) actions([...item.path, key]);
      if (namesLoop) names([...item.path, "spawn", "loop"]);
    }
  };
  for (const { path, fields, links } of outline.all) {
    for (const key of ["initial", "target"]) names([...path, key]);
    if (fields.get("compensate") !== "all") names([...path, "compensate"]);
    for (const key of ["entry", "exit", "initial_actions", "on_step"]) actions([...path, key]);
    if (path.length > 0) actions([...path, "actions"]);
    for (const job of [
      [...path, "job"],
      [...path, "undo", "job"],
    ]) {
      actions([...job, "actions"]);
      guard([...job, "while"]);
    }
    for (const key of ["join", "subprocess"]) {
      guard([...path, key, "until"]);
      if (namesLoop) names([...path, key, "loop"]);
    }
    for (const link of links) {
      names(typeof link.value === "string" ? link.path : [...link.path, "target"]);
      guard([...link.path, "guard"]);
      actions([...link.path, "actions"]);
      if (link.trigger === TRIGGERS[0]) names([...link.path, "event"], "done.state.");
      if (link.event === `done.state.${name}` && link.index === 0)
        keys.push({ path: link.list, to: `done.state.${to}`, isKey: true });
    }
  }
  for (const key of fieldsOf(root.get("guards")).keys()) guard(["guards", key]);
  for (const key of fieldsOf(root.get("actions")).keys()) actions(["actions", key]);
  return [...found, ...keys];
}
