export const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;

export function count(number: number, isCapped = false): string {
  return number.toLocaleString("en") + (isCapped ? "+" : "");
}

export function plural(number: number, noun: string): string {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function words(name: string): string {
  return name.replaceAll("_", " ");
}

const UNITS = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
] as const;

export function duration(seconds: number): string {
  const [size, unit] = UNITS.find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${count(Math.round(seconds / size))} ${unit}`;
}

export function secondsBetween(first: string, last: string): number {
  return (Date.parse(last) - Date.parse(first)) / 1000;
}

export function relative(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  if (Math.abs(seconds) < 5) return "just now";
  return seconds < 0 ? `${duration(-seconds)} ago` : `in ${duration(seconds)}`;
}

export function absolute(time: string, timeStyle: "short" | "medium" = "medium"): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle });
}

export function timeOfDay(time: string): string {
  return new Date(time).toLocaleTimeString(undefined, { timeStyle: "short" });
}

/** For a datetime-local input, which has the browser's zone. */
export function toLocalInput(time: string | undefined): string {
  const date = new Date(time ?? "");
  return Number.isNaN(date.getTime())
    ? ""
    : new Date(date.getTime() - date.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
}

export function fromLocalInput(text: string | undefined): string | undefined {
  return text ? new Date(text).toISOString() : undefined;
}
