// Saying how a file is to be read, where the server's guess will not do.

import { Field } from "../core/forms.js";
import { html } from "../core/view.js";
import { nameFields } from "../core/wording.js";
import { cellsOf } from "./cells.js";

const auto = (choices) => [["", "automatic"], ...Object.entries(choices)];

export const READING = {
  header: { label: "First row", choices: auto({ true: "holds the names", false: "holds data" }) },
  delimiter: {
    label: "Separator",
    choices: auto({ ",": "comma", ";": "semicolon", "\t": "tab", "|": "bar", " ": "space" }),
  },
  decimal: { label: "Decimal mark", choices: auto({ ".": "point", ",": "comma" }) },
  date_order: { label: "Dates", choices: auto({ dmy: "day first", mdy: "month first" }) },
  skip_rows: { label: "Lines to skip", inputmode: "numeric" },
  encoding: { label: "Encoding", placeholder: "utf-8", offers: ["cp1252", "utf-16"] },
  sheet: { label: "Sheet", placeholder: "the first" },
  missing_values: {
    label: "Missing values",
    hint: "The whole list, such as `NA, unknown, -999`. An empty cell is always missing.",
    wide: true,
  },
  column_names: { label: "Names of the columns", hint: "All of them, such as `age, town, churn`.", wide: true },
};

export const UPLOADING = {
  ...READING,
  image_size: { label: "Size of pictures", hint: "Height and width, such as `32 x 32`." },
  uri: { label: "Address, in place of a file", hint: "`s3://` or `file://`, for the server to read." },
  labels_uri: { label: "Address of the labels" },
};
nameFields(Object.fromEntries(Object.entries(UPLOADING).map(([name, { label }]) => [name, label])));
nameFields({ uri: "Address", labels: "Labels", variants: "Variants" });

// `reading` has what the user typed, by field.
export function ReadingFields({ fields = READING, reading, change }) {
  const control = ([name, field]) => html`<${Field} name=${name} ...${field} value=${reading[name] ?? ""}
    onInput=${({ target }) => change({ ...reading, [name]: target.value })} />`;
  return html`<div class="fields">${Object.entries(fields).map(control)}</div>`;
}

// As an upload's fields. Lists are cut here, so that an entry in quotes may hold a comma.
export function uploadFields(reading) {
  const fields = { ...reading };
  for (const name of ["missing_values", "column_names"]) {
    fields[name] = reading[name]?.trim() && JSON.stringify(cellsOf(reading[name], ","));
  }
  if (reading.image_size) {
    const size = reading.image_size.match(/^\s*([1-9]\d{0,3})\s*[x×, ]\s*([1-9]\d{0,3})\s*$/i);
    if (!size) throw new Error("image_size: give a height and a width from 1 to 9999, such as 32 x 32.");
    fields.image_size = `${size[1]},${size[2]}`;
  }
  return fields;
}
