// Definitions from and to the person's own files.

import { run } from "../api";
import { Source } from "./text/source";

const LARGEST_FILE = 16 << 20;

export function download(name: string, text: string): void {
  const link = Object.assign(document.createElement("a"), {
    download: name,
    href: URL.createObjectURL(new Blob([text])),
  });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** SCXML and XState are imported, with warnings of what that has lost. A byte order mark of UTF-8 stays. */
export async function openFile(file: File): Promise<{ text: string; warnings: string[] }> {
  if (file.size > LARGEST_FILE) throw new Error(`${file.name} is larger than 16 MB`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const encoding = { 255: "utf-16le", 254: "utf-16be" }[bytes[0] ?? 0] ?? "utf-8";
  let text: string;
  try {
    text = new TextDecoder(encoding, { fatal: true, ignoreBOM: encoding === "utf-8" }).decode(bytes);
  } catch {
    throw new Error(`${file.name} is not UTF-8 text`);
  }
  const top = /^\s*\{\s*"/.test(text) ? new Source(text).value : undefined;
  if (!/^\s*</.test(text) && (!top || (top.has("name") && !top.has("id")))) return { text, warnings: [] };
  const [imported, ...rest] = await run<{ source: string; warning: string }>("import", {
    source: text,
    name: file.name.replace(/\..*/, ""),
  });
  return { text: imported?.source ?? "", warnings: rest.map((it) => it.warning) };
}
