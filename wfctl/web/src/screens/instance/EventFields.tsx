import { type ReactNode, useId } from "react";
import { Input, TextArea } from "../../ui/fields";

export function EventFields({ events, event }: { events: string[]; event?: string }): ReactNode {
  const list = useId();
  return (
    <>
      <Input label="Event" name="event" list={list} defaultValue={event} required />
      <datalist id={list}>
        {events.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <TextArea label="Payload" name="payload" placeholder="{}" help="JSON." />
    </>
  );
}
