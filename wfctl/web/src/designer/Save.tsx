// Saving shows the difference, and notices a version that someone else has defined meanwhile.

import type { ReactNode } from "react";
import { useRow } from "../api";
import { ShowSql, useChange } from "../ui/Action";
import { Buttons, Dialog } from "../ui/Dialog";
import { Difference } from "../ui/Difference";
import { Fault, Loaded } from "../ui/layout";
import type { Base } from "./history";

interface Props {
  name: string;
  text: string;
  base?: Base;
  onSaved: (base: Base) => void;
}

export function Save({ name, text, base, onSaved }: Props): ReactNode {
  const newest = useRow<Base>("newest", { workflow: name });
  const saving = useChange("define", "Saved", ([row]) =>
    onSaved({ name, version: Number(row?.version), source: text }),
  );
  const stored = newest.data;
  const isOvertaken = stored != null && (base?.name !== name || base.version !== stored.version);
  const args = { workflow: name, source: text, seen: stored?.version };
  const label = isOvertaken ? `Save over version ${stored.version}` : "Save";
  return (
    <Dialog title={`Save ${name}`} isWide>
      <Loaded query={newest}>
        {() => (
          <>
            {isOvertaken && (
              <p className="banner" role="alert">
                {base?.name === name
                  ? `Someone has defined version ${stored.version} since you began with version ${base.version}.`
                  : `There is a workflow “${name}” already.`}{" "}
                Below is what saving would change in it.
              </p>
            )}
            <p className="muted">New instances get the new version. Live ones keep theirs until you migrate them.</p>
            <div className="card">
              <Difference before={stored?.source ?? ""} after={text} />
            </div>
          </>
        )}
      </Loaded>
      <ShowSql operation="define" args={args} />
      {saving.error && <Fault error={saving.error} />}
      <Buttons>
        <button
          type="button"
          className={isOvertaken ? "danger solid" : "primary"}
          disabled={newest.isFetching || saving.isPending}
          onClick={() => saving.mutate(args)}
        >
          {label}
        </button>
      </Buttons>
    </Dialog>
  );
}
