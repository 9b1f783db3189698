// What can be done to an instance. Each fails if it has taken a step since the dialog was opened.

import type { ReactNode } from "react";
import { type Chart, eventsOf, restingStates } from "../../chart/chart";
import { useMay } from "../../rights";
import { Action, type ActionProps } from "../../ui/Action";
import { Input, TextArea } from "../../ui/fields";
import { EventFields } from "./EventFields";
import type { InstanceRow } from "./types";

export function sending(
  { id, seq, key, active_states }: InstanceRow,
  chart: Chart,
  event?: string,
): Omit<ActionProps, "label"> {
  const children = <EventFields events={eventsOf(chart, active_states)} event={event} />;
  return { title: `Send an event to ${key}`, notice: "Sent", operation: "send", args: { id, seq }, children };
}

export function Controls({ instance, chart }: { instance: InstanceRow; chart: Chart }): ReactNode {
  const { id, seq, key, workflow, status, capabilities, data } = instance;
  const may = useMay();
  const [args, mayOperate] = [{ id, seq }, may("operate", workflow) && status !== "completed"];
  return (
    <>
      {may("start", workflow) && status === "registered" && (
        <Action label="Start" look="primary" title={`Start ${key}`} notice="Started" operation="begin" args={args} />
      )}
      {may("send", workflow) && status === "running" && (
        <Action label="Send event" look="primary" {...sending(instance, chart)} />
      )}
      {mayOperate && (
        <Action
          label="Correct data"
          title={`Correct the data of ${key}`}
          notice="Corrected"
          operation="set_data"
          args={{ ...args, seen: data, data }}
        >
          <TextArea
            label="Data"
            name="data"
            defaultValue={data}
            rows={14}
            required
            help="Only the fields that you change are written. One that you remove becomes null."
          />
        </Action>
      )}
      {mayOperate && status === "running" && (
        <Action
          label="Move"
          title={`Move ${key}`}
          notice="Moved"
          operation="move"
          args={(_, form) => ({ ...args, states: JSON.stringify(form.getAll("state")) })}
        >
          <fieldset className="field">
            <legend>To</legend>
            <div className="choices">
              {restingStates(chart).map((state) => (
                <label key={state} className="choice">
                  <input type="checkbox" name="state" value={state} />
                  {state}
                </label>
              ))}
            </div>
            <small>One state, or one in each of several regions. Exit and entry actions run.</small>
          </fieldset>
        </Action>
      )}
      {mayOperate && status === "running" && capabilities.includes("pause") && (
        <Action label="Pause" title={`Pause ${key}`} notice="Paused" operation="pause" args={args}>
          <p>It and its children take no events, and their timers, jobs and tasks wait.</p>
        </Action>
      )}
      {mayOperate && ["paused", "pause_requested"].includes(status) && (
        <Action label="Resume" title={`Resume ${key}`} notice="Resumed" operation="resume" args={args}>
          <p>Timers that came due during the pause fire now.</p>
        </Action>
      )}
      {mayOperate && status !== "stop_requested" && capabilities.includes("stop") && (
        <Action label="Stop" look="danger" title={`Stop ${key}`} notice="Stopped" operation="stop" args={args}>
          <p>It and its children end for good. Exit actions run, but nothing is undone.</p>
          <Input label="Reason" name="reason" />
        </Action>
      )}
    </>
  );
}
