import { type ComponentProps, type ReactNode, useId } from "react";

interface Labelled {
  label: string;
  help?: string;
}

function Frame({
  label,
  help,
  children,
}: Labelled & { children: (link: { id: string; "aria-describedby"?: string }) => ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": help && `${id}-help` })}
      {help && <small id={`${id}-help`}>{help}</small>}
    </div>
  );
}

export function Input({ label, help, ...rest }: Labelled & ComponentProps<"input">): ReactNode {
  return (
    <Frame label={label} help={help}>
      {(link) => <input autoComplete="off" {...link} {...rest} />}
    </Frame>
  );
}

export function TextArea({ label, help, ...rest }: Labelled & ComponentProps<"textarea">): ReactNode {
  return (
    <Frame label={label} help={help}>
      {(link) => <textarea rows={5} className="mono" spellCheck={false} {...link} {...rest} />}
    </Frame>
  );
}

/** An option is its value, or that and its label. */
export function Select({
  label,
  help,
  options,
  ...rest
}: Labelled & ComponentProps<"select"> & { options: (string | [string, string])[] }): ReactNode {
  const pairs = options.map((it) => (typeof it === "string" ? [it, it] : it));
  return (
    <Frame label={label} help={help}>
      {(link) => (
        <select {...link} {...rest}>
          {pairs.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Frame>
  );
}

/** Fields that are empty are left out. */
export function valuesOf(form: HTMLFormElement): Partial<Record<string, string>> {
  return Object.fromEntries(
    [...new FormData(form)].map(([name, value]) => [name, String(value)]).filter(([, value]) => value !== ""),
  );
}

export function fillIn(form: HTMLFormElement | null, values?: FormData): void {
  if (!form || !values) return;
  for (const field of form.querySelectorAll<HTMLInputElement>("input, textarea")) {
    if (["radio", "checkbox"].includes(field.type)) field.checked = values.getAll(field.name).includes(field.value);
    else field.value = String(values.get(field.name) ?? "");
  }
}
