// A change to many: first the count, then progress, then each failure. Each is a transaction of its own.

import { type ReactNode, useEffect, useRef, useState } from "react";
import { type Arguments, Failure, queries, run } from "../api";
import { count, plural } from "../format";
import { ShowSql } from "./Action";
import { Buttons, Dialog } from "./Dialog";
import { valuesOf } from "./fields";
import { Fault } from "./layout";
import { Table } from "./Table";

export interface Target {
  id: string;
  key: string;
}

interface Props {
  label: string;
  noun: string;
  /** Yields all that match, a page at a time. */
  find: () => AsyncGenerator<Target[]>;
  operation: string;
  args: Arguments;
  isDangerous?: boolean;
  children?: ReactNode;
}

interface Progress {
  done: number;
  failures: { key: string; error: Error }[];
  isOver: boolean;
}

const AT_ONCE = 3;
const MOST_SHOWN = 1000;

export function Bulk({ label, noun, find, operation, args, isDangerous, children }: Props): ReactNode {
  const [found, setFound] = useState<{ count: number; all?: Target[]; error?: Error }>({ count: 0 });
  const [progress, setProgress] = useState<Progress>();
  const [fields, setFields] = useState<Arguments>({});
  const isStopped = useRef(false);

  useEffect(() => {
    let isClosed = false;
    const search = async (): Promise<void> => {
      const all: Target[] = [];
      for await (const page of find()) {
        if (isClosed) return;
        setFound({ count: all.push(...page.map(({ id, key }) => ({ id, key }))) });
      }
      setFound({ count: all.length, all });
    };
    isStopped.current = false;
    search().catch((error: Error) => setFound({ count: 0, error }));
    return () => {
      isClosed = isStopped.current = true;
    };
  }, [find]);

  const apply = async (given: Arguments): Promise<void> => {
    const [rest, state] = [(found.all ?? []).values(), { done: 0, failures: [], isOver: false } as Progress];
    const work = async (): Promise<void> => {
      for (const { id, key } of rest) {
        if (isStopped.current) return;
        await run(operation, { ...args, ...given, id }).catch((error: Error) => {
          state.failures.push({ key, error });
          isStopped.current ||= error instanceof Failure && (error.isOutage || error.status === 401);
        });
        state.done += 1;
      }
    };
    setProgress({ ...state });
    const timer = setInterval(() => setProgress({ ...state }), 200);
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    clearInterval(timer);
    setProgress({ ...state, isOver: true });
    void queries.invalidateQueries();
  };

  const all = plural(found.count, noun);
  if (progress) {
    const { done, failures, isOver } = progress;
    const untried = isOver && done < found.count ? `, ${count(found.count - done)} not tried` : "";
    return (
      <Dialog title={`${label}: ${all}`} isWide={failures.length > 0}>
        <progress value={done} max={found.count} aria-label="Progress" />
        <output>{`${count(done - failures.length)} done, ${count(failures.length)} failed${untried}${isOver ? "." : "…"}`}</output>
        <Table
          rows={failures.slice(0, MOST_SHOWN)}
          columns={{
            Key: (it) => it.key,
            Failure: ({ error }) => (
              <>
                {error.message} <span className="muted">{(error as Failure).hint}</span>
              </>
            ),
          }}
        />
        <Buttons closing={isOver ? "Close" : "Stop"} />
      </Dialog>
    );
  }
  return (
    <Dialog title={found.all ? `${label}: ${all}` : `${label}: counting… ${count(found.count)}`}>
      <form
        onChange={(event) => setFields(valuesOf(event.currentTarget))}
        onSubmit={(event) => {
          event.preventDefault();
          void apply(valuesOf(event.currentTarget));
        }}
      >
        {children}
        {found.error && <Fault error={found.error} />}
        <ShowSql operation={operation} args={{ ...args, ...fields, id: found.all?.[0]?.id }} />
        <Buttons>
          <button
            type="submit"
            className={isDangerous ? "danger solid" : "primary"}
            disabled={!found.all?.length}
          >{`Apply to ${all}`}</button>
        </Buttons>
      </form>
    </Dialog>
  );
}
