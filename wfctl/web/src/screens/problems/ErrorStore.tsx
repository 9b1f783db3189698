import type { ReactNode } from "react";
import { useParams } from "../../address";
import { useRows } from "../../api";
import { useMay } from "../../rights";
import { Action } from "../../ui/Action";
import { TextArea } from "../../ui/fields";
import { Card, Empty, Loaded, Pager } from "../../ui/layout";
import { Table } from "../../ui/Table";
import { Snippet, Time } from "../../ui/values";

interface Entry {
  id: string;
  workflow: string;
  key: string;
  event: string | null;
  reprocess_with: string | null;
  created_at: string;
  input: string;
  attributes: string;
}

function Buttons({ entry: { id, event, reprocess_with, input } }: { entry: Entry }): ReactNode {
  return (
    <>
      {(event ?? reprocess_with) && (
        <Action
          label="Reprocess"
          title={`Reprocess entry ${id}`}
          notice="Reprocessed"
          operation="reprocess"
          args={{ id }}
        >
          <p>
            {event
              ? `The event ${event} is enqueued again.`
              : `This starts ${reprocess_with}, with the input as its data.`}
          </p>
          <TextArea label="Input" name="input" defaultValue={input} rows={10} help="Correct it here first." />
        </Action>
      )}
      <Action
        label="Discard"
        look="danger"
        title={`Discard entry ${id}`}
        notice="Discarded"
        operation="discard"
        args={{ id }}
      >
        <p>It is deleted for good.</p>
      </Action>
    </>
  );
}

export function ErrorStore(): ReactNode {
  const [entries, may] = [useRows<Entry>("error_store", { before: useParams().before }, { live: true }), useMay()];
  return (
    <Card title="Set aside or undelivered">
      <Loaded query={entries}>
        {(rows) => (
          <>
            <Table
              rows={rows}
              empty={
                <Empty title="Nothing here">
                  Inputs that workflows set aside, and events that never reached their instance, show here.
                </Empty>
              }
              columns={{
                From: (it) => `${it.workflow} ${it.key}`,
                Input: (it) => <Snippet text={it.input} />,
                Why: (it) => (it.event ? `The event ${it.event} was not delivered` : <Snippet text={it.attributes} />),
                Filed: (it) => <Time at={it.created_at} />,
                _Actions: (it) => may("operate", it.workflow) && <Buttons entry={it} />,
              }}
            />
            <Pager name="before" next={rows.length === 50 ? rows.at(-1)?.id : null} />
          </>
        )}
      </Loaded>
    </Card>
  );
}
