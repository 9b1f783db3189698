// A change: its fields, the SQL that it runs, and the engine's refusal.

import { type UseMutationResult, useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { Params } from "../address";
import { type Arguments, queries, run, show } from "../api";
import { Buttons, Dialog, DialogButton, useOverlay } from "./Dialog";
import { valuesOf } from "./fields";
import { Fault } from "./layout";
import { Code } from "./values";

export function ShowSql({ operation, args }: { operation: string; args: Arguments }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const sql = useQuery({
    queryKey: ["show", operation, args],
    queryFn: () => show(operation, args),
    enabled: isOpen,
    placeholderData: (last) => last,
  });
  return (
    <details className="sql" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>Show SQL</summary>
      {isOpen && <Code>{sql.data ?? sql.error?.message}</Code>}
    </details>
  );
}

type Row = Record<string, string>;

export function useChange(
  operation: string,
  notice: string,
  onDone?: (rows: Row[]) => void,
): UseMutationResult<Row[], Error, Arguments> {
  const { open, tell } = useOverlay();
  return useMutation({
    mutationFn: (args: Arguments) => run<Row>(operation, args),
    onSuccess: (rows) => {
      open(null);
      tell(notice);
      onDone?.(rows);
    },
    onSettled: () => void queries.invalidateQueries(),
  });
}

export interface ActionProps {
  label: string;
  title: string;
  /** What it says afterwards. */
  notice: string;
  operation: string;
  /** Its fields are added to these, or else given to the function. */
  args: Arguments | ((fields: Params, form: FormData) => Arguments);
  look?: "primary" | "danger";
  isWide?: boolean;
  onDone?: (rows: Row[]) => void;
  children?: ReactNode | ((args: Arguments) => ReactNode);
}

export function ActionDialog({
  label,
  title,
  notice,
  operation,
  args,
  look,
  isWide,
  onDone,
  children,
}: ActionProps): ReactNode {
  const [form, setForm] = useState<HTMLFormElement | null>(null);
  const [, setEdits] = useState(0);
  const change = useChange(operation, notice, onDone);
  const present = (): Arguments => {
    const fields = form ? valuesOf(form) : {};
    return typeof args === "function" ? args(fields, new FormData(form ?? undefined)) : { ...args, ...fields };
  };
  return (
    <Dialog title={title} isWide={isWide}>
      <form
        ref={setForm}
        onChange={() => setEdits((edits) => edits + 1)}
        onSubmit={(event) => {
          event.preventDefault();
          change.mutate(present());
        }}
      >
        {typeof children === "function" ? children(present()) : children}
        <ShowSql operation={operation} args={present()} />
        {change.error && <Fault error={change.error} />}
        <Buttons>
          <button type="submit" className={look === "danger" ? "danger solid" : "primary"} disabled={change.isPending}>
            {label}
          </button>
        </Buttons>
      </form>
    </Dialog>
  );
}

export function Action(props: ActionProps): ReactNode {
  return (
    <DialogButton label={props.label} look={props.look}>
      <ActionDialog {...props} />
    </DialogButton>
  );
}
