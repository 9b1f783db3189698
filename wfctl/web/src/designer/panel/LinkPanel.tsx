// The properties of a transition or a timer.

import type { ReactNode } from "react";
import { Select } from "../../ui/fields";
import { Refused, relink, removeLink } from "../edits";
import { type Link, linkId, type Trigger } from "../outline";
import type { Draft } from "../text/Draft";
import { type Selection, useEditing } from "./editing";
import { Fields } from "./Fields";
import { FAILURES, type Field, TIMER, TIMERS, TRANSITION } from "./forms";
import { IconButton, Text } from "./inputs";

const CAUSES: [string, string][] = [
  ["on", "On an event"],
  ["delay", "After a delay"],
  ["every", "Again and again"],
  ["at", "At a time"],
  ["on_done", "When its work or its states are done"],
  ["on_error", "When its work fails"],
  ["always", "At once"],
];
const EVENTS: Field = { key: "event", label: "Events", as: "names" };

export function LinkPanel({ link }: { link: Link }): ReactNode {
  const { change, select } = useEditing();
  const { source, trigger, event, index, count, path } = link;
  const due = (["delay", "every", "at"] as const).find((key) => link.fields.has(key)) ?? "delay";
  const selecting = ([draft, id]: [Draft, string]): [Draft, Selection] => [draft, { state: source.name, link: id }];
  const setCause = (cause: string): void =>
    change((draft) => {
      if (!Object.hasOwn(TIMERS, cause)) return selecting(relink(draft, link, cause as Trigger));
      const [timed, id] = trigger === "after" ? [draft, link.id] : relink(draft, link, "after");
      const timers = timed.get([...source.path, "after"]);
      const place =
        trigger === "after" ? path : [...source.path, "after", ...(Array.isArray(timers) ? [timers.length - 1] : [])];
      const present = trigger === "after" ? due : "delay";
      const bare = ["follow", "from"].reduce((it, key) => it.remove([...place, key]), timed);
      const renamed =
        bare.get([...place, present]) === undefined
          ? bare
          : bare.rename([{ path: [...place, present], to: cause, isKey: true }]);
      const keepsValue = present !== "at" && cause !== "at" && renamed !== bare;
      return selecting([
        keepsValue ? renamed : renamed.set([...place, cause], cause === "at" ? "wf.now + interval '1 day'" : "1 hour"),
        id,
      ]);
    });
  const setEvent = (name: string): void =>
    change((draft) => {
      if (name === "") throw new Refused("An event needs a name");
      return selecting(relink(draft, link, "on", name));
    });
  const moveTo = (place: number): void =>
    change((draft) =>
      selecting([draft.swap(link.list, Math.min(place, index)), linkId(source.name, trigger, event, place)]),
    );
  const own = {
    on: event === undefined ? [EVENTS] : [],
    after: TIMERS[due],
    on_error: FAILURES,
    on_done: [],
    always: [],
  }[trigger];
  return (
    <div className="stack">
      <p>
        <button type="button" onClick={() => select({ state: source.name })}>
          ← {source.name ?? "The top level"}
        </button>
      </p>
      <Select
        label="Taken"
        value={trigger === "after" ? due : trigger}
        options={CAUSES}
        onChange={(it) => setCause(it.target.value)}
      />
      {event !== undefined && <Text label="Event" value={event} commit={setEvent} />}
      {count > 1 && trigger !== "after" && (
        <p className="row">
          <span>
            Tried as number {index + 1} of {count}
          </span>
          {index > 0 && <IconButton icon="earlier" label="Try earlier" onClick={() => moveTo(index - 1)} />}
          {index < count - 1 && <IconButton icon="later" label="Try later" onClick={() => moveTo(index + 1)} />}
        </p>
      )}
      <Fields path={path} shorthand="target" fields={[...own, ...TRANSITION, ...(trigger === "after" ? TIMER : [])]} />
      <p>
        <button
          type="button"
          className="danger"
          onClick={() => change((draft) => [removeLink(draft, link), { state: source.name }])}
        >
          Delete the {trigger === "after" ? "timer" : "transition"}
        </button>
      </p>
    </div>
  );
}
