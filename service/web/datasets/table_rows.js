// A table's first rows, and correcting how it was read.

import { call, query, remove } from "../core/api.js";
import { count } from "../core/format.js";
import { Field, FileField, Fold, Form } from "../core/forms.js";
import { Some, Table } from "../core/parts.js";
import { upload } from "../core/transfers.js";
import { html, useState } from "../core/view.js";
import { draftOf, judges } from "../training/spec.js";
import { READING } from "./reading.js";
import { uploads } from "./uploader.js";

const TYPES = ["number", "category", "boolean", "date", "text", "vector", "tags"];
const WITHOUT_THE_FILE = ["missing_values", "decimal", "date_order"];
const typeOf = ({ type, format }) => (TYPES.includes(format) ? format : type);

// A stored dataset never changes, so a corrected one takes its place. The old one is deleted only if this tab made it and nothing used it.
// If `use` fails on the new one's id, the old one stays.
async function replace(dataset, fields, use) {
  const id = await upload("datasets", { name: dataset.name, ...fields });
  if (!id) return;
  const outcome = await use?.(id).catch((error) => remove(`datasets/${id}`).finally(() => Promise.reject(error)));
  draftOf(id).set(draftOf(dataset.id).get());
  const { source, ...options } = fields;
  uploads.set(id, { ...uploads.get(dataset.id), ...options });
  const isUsed = async (kind) => (await call(query(kind, { dataset_id: dataset.id, limit: 1 }))).items.length > 0;
  const isSpare =
    uploads.has(dataset.id) && !judges.has(dataset.id) && !(await isUsed("jobs")) && !(await isUsed("models"));
  if (isSpare) await remove(`datasets/${dataset.id}`).catch(() => {}); // if it cannot go, it stays in the list
  location.replace(`#/datasets/${id}`);
  return outcome;
}

export function TableRows({ dataset, rows, correction }) {
  const [types, setTypes] = useState(new Map());
  const [changes, setChanges] = useState({});
  const [file, setFile] = useState(uploads.get(dataset.id)?.file);
  const needsFile = Object.keys(changes).some((name) => changes[name] && !WITHOUT_THE_FILE.includes(name));
  async function correct(use) {
    const [given, earlier] = [
      Object.fromEntries(Object.entries(changes).filter(([, value]) => value)),
      uploads.get(dataset.id),
    ];
    const chosen = { ...JSON.parse(earlier?.types || "{}"), ...Object.fromEntries(types) };
    const fields = { ...given, types: Object.keys(chosen).length > 0 && JSON.stringify(chosen) };
    if (!needsFile) return replace(dataset, { source: dataset.id, ...fields }, use);
    if (!file) throw new Error("file: this change needs the file. Choose it again.");
    const again = { ...earlier, uri: null, file, ...fields };
    // Read in another way, the file may no longer have the columns whose types were chosen.
    const withoutTypes = (error) =>
      !use && /^types/.test(error.message) ? replace(dataset, { ...again, types: null }) : Promise.reject(error);
    return replace(dataset, again, use).catch(withoutTypes);
  }
  correction.current = (types.size > 0 || Object.values(changes).some(Boolean)) && correct;
  const missing = dataset.read_as.missing_values;
  const inForce = {
    missing_values: missing.some((each) => each.includes(","))
      ? JSON.stringify(missing)
      : missing.filter(Boolean).join(", "),
  };
  const heading = (column) => html`<div class="column">
    <b>${column.name}</b>
    <select aria-label="Type of ${column.name}" value=${types.get(column.name) ?? typeOf(column)}
      onInput=${({ target }) => setTypes(new Map(types).set(column.name, target.value))}>${TYPES.map((type) => html`<option>${type}</option>`)}</select>
    <small>${count(column.missing)} missing</small>
  </div>`;
  const cell = (value) =>
    value == null
      ? html`<i class="faint">missing</i>`
      : html`<span class="cell">${(Array.isArray(value) ? JSON.stringify(value) : String(value)).slice(0, 200)}</span>`;
  const field = ([name, about]) =>
    html`<${Field} name=${name} ...${about} value=${changes[name] ?? inForce[name] ?? ""} onInput=${({ target }) => setChanges({ ...changes, [name]: target.value })} />`;
  return html`<${Form} submit=${() => correct()}>
    <${Some} items=${dataset.columns} size=${40} noun="columns">${(columns) =>
      html`<${Table} label="Rows" header=${columns.map(heading)} rows=${rows.map((row) => columns.map(({ name }) => cell(row[name])))} />`}
    <//>
    <${Fold} title="Correct the header, the missing values and more">
      <div class="fields">
        ${Object.entries(READING).map(field)}
        ${needsFile && html`<${FileField} wide label="The file" name="file" hint=${file?.name} take=${([chosen]) => setFile(chosen)} />`}
      </div>
    <//>
    ${correction.current && html`<button class="main">Read it again</button>`}
  <//>`;
}
