// Dialogs and notices stand above the screen, so that one stays as it was opened while the screen is read again.

import { createContext, type ReactNode, use, useEffect, useId, useRef, useState } from "react";

interface Overlay {
  open: (dialog: ReactNode) => void;
  tell: (notice: string) => void;
}

const OverlayContext = createContext<Overlay>({ open: () => {}, tell: () => {} });

export function useOverlay(): Overlay {
  return use(OverlayContext);
}

export function Overlays({ children }: { children: ReactNode }): ReactNode {
  const [dialog, open] = useState<ReactNode>(null);
  const [notice, tell] = useState("");
  useEffect(() => {
    const timer = notice ? setTimeout(() => tell(""), 4000) : undefined;
    return () => clearTimeout(timer);
  }, [notice]);
  return (
    <OverlayContext value={{ open, tell }}>
      {children}
      {dialog}
      <output className="notice">{notice}</output>
    </OverlayContext>
  );
}

export function Dialog({
  title,
  isWide,
  children,
}: {
  title: string;
  isWide?: boolean;
  children: ReactNode;
}): ReactNode {
  const [element, id, { open }] = [useRef<HTMLDialogElement>(null), useId(), useOverlay()];
  useEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    element.current?.showModal();
    return () => opener?.focus();
  }, [element]);
  return (
    <dialog ref={element} className={isWide ? "wide" : undefined} aria-labelledby={id} onClose={() => open(null)}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

export function DialogButton({
  label,
  look,
  children,
}: {
  label: string;
  look?: string;
  children: ReactNode;
}): ReactNode {
  const { open } = useOverlay();
  return (
    <button type="button" className={look} onClick={() => open(children)}>
      {label}
    </button>
  );
}

export function Buttons({ closing = "Close", children }: { closing?: string; children?: ReactNode }): ReactNode {
  const { open } = useOverlay();
  return (
    <div className="dialog-buttons">
      <button type="button" onClick={() => open(null)}>
        {closing}
      </button>
      {children}
    </div>
  );
}
