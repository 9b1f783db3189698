// Stepping through the draft with the real engine. Each step plays the whole script again, and nothing is kept.

import { type UseQueryResult, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { run } from "../../api";
import { absolute } from "../../format";
import { ShowSql } from "../../ui/Action";
import { Buttons, Dialog, DialogButton } from "../../ui/Dialog";
import { Input } from "../../ui/fields";
import { Fault } from "../../ui/layout";
import { Code, Names, Status } from "../../ui/values";
import { download } from "../files";
import { type Outline, workflowName } from "../outline";
import { Moves, Start } from "./Moves";
import { type Item, type Outcome, type Script, scriptOf, testOf } from "./script";

export function useSimulation(text: string, items: Item[], isOpen: boolean): UseQueryResult<Outcome[]> {
  const args = { source: text, script: scriptOf(items) };
  return useQuery({
    queryKey: ["simulate", args],
    queryFn: () => run<Outcome>("simulate", args),
    enabled: isOpen && items.length > 0,
    placeholderData: (last) => last,
    // Its SQL is real, so it is run only when something has changed.
    staleTime: "static",
    gcTime: 0,
  });
}

function SaveTest({ workflow, items, outcomes }: { workflow: string; items: Item[]; outcomes: Outcome[] }): ReactNode {
  const [name, setName] = useState(`ends in ${outcomes.at(-1)?.states?.join(" and ")}`);
  const text = testOf(name, items, outcomes);
  return (
    <Dialog title="Save as a test">
      <Input label="Name" value={name} onChange={(event) => setName(event.target.value)} />
      <div className="card">
        <Code>{text}</Code>
      </div>
      <p className="muted">
        Put it beside {workflow}.yaml, or add it to the tests that are there, and run <code>wfctl test</code>.
      </p>
      <Buttons>
        <button type="button" className="primary" onClick={() => download(`${workflow}.test.yaml`, text)}>
          Download
        </button>
      </Buttons>
    </Dialog>
  );
}

function Steps({ items, outcomes }: { items: Item[]; outcomes: Outcome[] }): ReactNode {
  return (
    <ol className="steps" aria-label="Script">
      {items.map((item, place) => {
        const [[verb, subject] = [], outcome] = [Object.entries(item)[0], outcomes[place]];
        return (
          <li key={place}>
            <span>
              <strong>{verb}</strong> {verb !== "start" && subject}
            </span>
            {outcome?.error ? <span className="refusal">{outcome.error}</span> : <Names of={outcome?.states ?? []} />}
          </li>
        );
      })}
    </ol>
  );
}

interface Props {
  text: string;
  outline: Outline;
  script: Script;
  setItems: (items: Item[]) => void;
  simulation: UseQueryResult<Outcome[]>;
}

export function Play({ text, outline, script, setItems, simulation }: Props): ReactNode {
  const { items, lastStart } = script;
  if (items.length === 0) return <Start outline={outline} last={lastStart} add={(item) => setItems([item])} />;
  const outcomes = simulation.error ? [] : (simulation.data ?? []).slice(0, items.length);
  const last = outcomes.at(-1);
  return (
    <div className="stack" aria-busy={simulation.isFetching}>
      <div className="actions">
        <button type="button" onClick={() => setItems(items.slice(0, -1))}>
          Step back
        </button>
        <button type="button" onClick={() => setItems([])}>
          Reset
        </button>
        {outcomes.length === items.length && !simulation.isFetching && (
          <DialogButton label="Save as a test">
            <SaveTest workflow={workflowName(outline)} items={items} outcomes={outcomes} />
          </DialogButton>
        )}
      </div>
      <Steps items={items} outcomes={outcomes} />
      {simulation.error && <Fault error={simulation.error} />}
      {last?.status && (
        <>
          <p className="actions">
            <Status of={last.status} /> <span className="muted">{absolute(last.at)}</span>
          </p>
          {last.problems.map(({ state, message }, place) => (
            <Fault key={place} error={new Error(`a problem has opened${state ? ` in ${state}` : ""}: ${message}`)} />
          ))}
          <Moves outline={outline} outcome={last} add={(item) => setItems([...items, item])} />
          <section className="group" aria-label="Data">
            <h3>Data</h3>
            <Code>{last.data}</Code>
          </section>
        </>
      )}
      <ShowSql operation="simulate" args={{ source: text, script: scriptOf(items) }} />
    </div>
  );
}
