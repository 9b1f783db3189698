// A task's form, from its JSON Schema. The result is built as text, which keeps every digit.

import type { ReactNode } from "react";
import { fromLocalInput, sentence, words } from "../../format";
import { Input, TextArea } from "../../ui/fields";

interface Field {
  type?: string;
  format?: string;
  title?: string;
  description?: string;
  enum?: unknown[];
  items?: { enum?: unknown[] };
  minimum?: number;
  maximum?: number;
  formatMinimum?: string;
  formatMaximum?: string;
}

export interface Form {
  properties: Record<string, Field>;
  required: string[];
  propertyOrder: string[];
}

/** Each field's options, as JSON. */
export type Options = Partial<Record<string, string[]>>;

const INPUT_TYPES: Partial<Record<string, string>> = { date: "date", time: "time", "date-time": "datetime-local" };

function fieldsOf(form: Form): [string, Field][] {
  return form.propertyOrder.map((name) => [name, form.properties[name] as Field]);
}

function labelOf(json: string): string {
  return json.startsWith('"')
    ? sentence(words(JSON.parse(json)))
    : json === "true"
      ? "Yes"
      : json === "false"
        ? "No"
        : json;
}

export function FormFields({ form, options }: { form: Form; options: Options }): ReactNode {
  return fieldsOf(form).map(([name, field]) => {
    const required = form.required.includes(name);
    const label = (field.title ?? sentence(words(name))) + (required ? "" : " (optional)");
    const choices = field.type === "boolean" && !field.enum ? ["true", "false"] : (options[name] ?? []);
    const shared = { label, name, required, help: field.description };
    if (choices.length > 0) {
      const type = field.type === "array" ? "checkbox" : "radio";
      return (
        <fieldset key={name} className="field">
          <legend>{label}</legend>
          <div className="choices">
            {choices.map((json) => (
              <label key={json} className="choice">
                <input type={type} name={name} value={json} required={required && type === "radio"} />
                {labelOf(json)}
              </label>
            ))}
          </div>
          {field.description && <small>{field.description}</small>}
        </fieldset>
      );
    }
    if (field.type === "number" || field.type === "integer") {
      return (
        <Input
          key={name}
          {...shared}
          type="number"
          step={field.type === "number" ? "any" : 1}
          min={field.minimum}
          max={field.maximum}
        />
      );
    }
    if (field.type !== "string") return <TextArea key={name} {...shared} help={`${field.description ?? ""} JSON.`} />;
    if (!field.format) return <TextArea key={name} {...shared} rows={2} className="" spellCheck />;
    return (
      <Input
        key={name}
        {...shared}
        type={INPUT_TYPES[field.format]}
        min={field.formatMinimum}
        max={field.formatMaximum}
      />
    );
  });
}

function jsonOf(field: Field, texts: string[], isRequired: boolean): string | undefined {
  const [text] = texts;
  if (field.items?.enum) return texts.length > 0 || isRequired ? `[${texts.join(", ")}]` : undefined;
  if (!text || field.enum || field.type === "boolean") return text || undefined;
  // A browser allows "007" and ".5".
  if (field.type === "number" || field.type === "integer")
    return text.replace(/^(-?)0*(?=\d)/, "$1").replace(/^(-?)\./, (_, sign) => `${sign}0.`);
  if (field.type !== "string") return text;
  return JSON.stringify(
    field.format === "date-time"
      ? fromLocalInput(text)
      : field.format === "time" && text.length === 5
        ? `${text}:00`
        : text,
  );
}

export function resultOf(form: Form, entered: FormData): string {
  const pairs = fieldsOf(form).flatMap(([name, field]) => {
    const json = jsonOf(field, entered.getAll(name).map(String), form.required.includes(name));
    return json === undefined ? [] : [`${JSON.stringify(name)}: ${json}`];
  });
  return `{${pairs.join(", ")}}`;
}
