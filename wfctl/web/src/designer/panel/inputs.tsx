// Inputs that change the draft once they are left.

import { ArrowDown, ArrowUp, Trash2 } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useState } from "react";
import { Input, TextArea } from "../../ui/fields";
import type { Path } from "../text/values";
import { useEditing } from "./editing";

interface TextProps {
  label: string;
  value: string;
  example?: string;
  isCode?: boolean;
  list?: string;
  commit: (text: string) => void;
}

export function Text({ label, value, example, isCode, list, commit }: TextProps): ReactNode {
  const [typed, setTyped] = useState<string>();
  const text = typed ?? value;
  const finish = (): void => {
    if (typed !== undefined && typed !== value) commit(typed.includes("\n") ? typed : typed.trim());
    setTyped(undefined);
  };
  const shared = {
    label,
    value: text,
    placeholder: example,
    onBlur: finish,
    onChange: (event: { target: { value: string } }) => setTyped(event.target.value),
    onKeyDown: (event: KeyboardEvent) => {
      if (event.key !== "Enter" || event.shiftKey || text.includes("\n")) return;
      event.preventDefault();
      finish();
    },
  };
  return (isCode && !list) || value.includes("\n") ? (
    <TextArea {...shared} rows={1} />
  ) : (
    <Input {...shared} list={list} className={isCode ? "mono" : undefined} />
  );
}

export function Check({
  label,
  value,
  commit,
}: {
  label: string;
  value: boolean;
  commit: (value: boolean) => void;
}): ReactNode {
  return (
    <label className="inline">
      <input type="checkbox" checked={value} onChange={(event) => commit(event.target.checked)} />
      {label}
    </label>
  );
}

/** For a value that the panel has no form for. */
export function InText({ label, path }: { label: string; path: Path }): ReactNode {
  const { showInText } = useEditing();
  return (
    <p className="row">
      <span className="muted">{label || "This"} is written in a way that only the text can change.</span>
      <button type="button" onClick={() => showInText(path)}>
        Show
      </button>
    </p>
  );
}

const ICONS = { delete: Trash2, earlier: ArrowUp, later: ArrowDown };

export function IconButton({
  icon,
  label,
  onClick,
}: {
  icon: keyof typeof ICONS;
  label: string;
  onClick: () => void;
}): ReactNode {
  const Icon = ICONS[icon];
  return (
    <button type="button" className="quiet" aria-label={label} title={label} onClick={onClick}>
      <Icon size={14} />
    </button>
  );
}

/** A button that offers a choice. */
export function Menu({
  label,
  options,
  choose,
}: {
  label: string;
  options: string[];
  choose: (option: string) => void;
}): ReactNode {
  return (
    <select className="menu" aria-label={label} value="" onChange={(event) => choose(event.target.value)}>
      <option value="">{label}…</option>
      {options.map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

/** It opens by itself when there is something in it. */
export function More({ label, isUsed, children }: { label: string; isUsed: boolean; children: ReactNode }): ReactNode {
  const [isOpened, setOpened] = useState(false);
  const isOpen = isOpened || isUsed;
  return (
    <details open={isOpen} onToggle={(event) => setOpened(event.currentTarget.open)}>
      <summary>{label}</summary>
      {isOpen && <div className="stack">{children}</div>}
    </details>
  );
}
