// What is done with a draft as a whole.

import { Redo2, Undo2 } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { Buttons, Dialog, useOverlay } from "../ui/Dialog";
import { Fault } from "../ui/layout";
import { download, openFile } from "./files";
import type { Base } from "./history";
import { Save } from "./Save";
import type { Design } from "./useDesign";

interface Props {
  design: Design;
  name: string;
  base?: Base;
  /** Why it cannot be saved. */
  obstacle: string | false;
  discard?: () => void;
  onSaved: (base: Base) => void;
}

export function Commands({ design, name, base, obstacle, discard, onSaved }: Props): ReactNode {
  const [picker, { open }] = [useRef<HTMLInputElement>(null), useOverlay()];
  const { text, past, future } = design.history;
  const tell = (title: string, news: ReactNode): void =>
    open(
      <Dialog title={title} isWide>
        {news}
        <Buttons />
      </Dialog>,
    );
  const read = async (file: File): Promise<void> => {
    try {
      const { text, warnings } = await openFile(file);
      design.setText(text);
      if (warnings.length > 0) tell("Imported", <p className="banner">{warnings.join("\n")}</p>);
    } catch (error) {
      tell("It cannot be opened", <Fault error={error as Error} />);
    }
  };
  return (
    <>
      <button
        type="button"
        className="quiet"
        aria-label="Undo"
        title="Undo"
        disabled={past.length === 0}
        onClick={design.undo}
      >
        <Undo2 size={16} />
      </button>
      <button
        type="button"
        className="quiet"
        aria-label="Redo"
        title="Redo"
        disabled={future.length === 0}
        onClick={design.redo}
      >
        <Redo2 size={16} />
      </button>
      {discard && (
        <button type="button" onClick={discard}>
          Discard
        </button>
      )}
      <input
        ref={picker}
        type="file"
        hidden
        accept=".yaml,.yml,.json,.scxml,.xml"
        onChange={({ target }) => {
          if (target.files?.[0]) void read(target.files[0]).then(() => Object.assign(target, { value: "" }));
        }}
      />
      <button type="button" title="YAML, JSON, SCXML or XState" onClick={() => picker.current?.click()}>
        Open a file
      </button>
      <button type="button" onClick={() => download(`${name}.${/^\s*\{\s*"/.test(text) ? "json" : "yaml"}`, text)}>
        Download
      </button>
      <button
        type="button"
        className="primary"
        disabled={obstacle !== false}
        title={obstacle || undefined}
        onClick={() => open(<Save name={name} text={text} base={base} onSaved={onSaved} />)}
      >
        Save
      </button>
    </>
  );
}
