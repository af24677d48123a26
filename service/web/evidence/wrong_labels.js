// The held-out rows whose labels the model believes least.

import { call, download, found, query, useLoad } from "../core/api.js";
import { count, number, percent } from "../core/format.js";
import { Action, Fold } from "../core/forms.js";
import { Card, Loaded, Prose, Table } from "../core/parts.js";
import { html, useState } from "../core/view.js";
import { MatrixRows } from "../datasets/matrix_rows.js";
import { OnRequest } from "./examined.js";

const FIRST_ROWS = 5;
const MORE_ROWS = 15;
const MOST_ROWS = 200;
const FIRST_VALUES = 8;
const MOST_VALUES = 300;
const WIDEST_UNASKED = 5000; // columns

export function WrongLabels({ model, dataset, again }) {
  let content = html`<${List} model=${model} training=${dataset} />`;
  if (model.imported_from) content = html`<p>This model was imported, and a bundle holds none of its rows.</p>`;
  if (!model.validation) {
    const train = () => again({ validation: { folds: 5 } });
    content = html`<p>No rows were held out for this model, so no label was checked.</p>
      ${again && html`<button type="button" onClick=${train}>Train again with cross-validation</button>`}`;
  }
  return html`<${Card} title="The likeliest wrong labels">${content}<//>`;
}

function labelText(label) {
  if (!Array.isArray(label)) return String(label);
  return label.length > 0 ? label.join(", ") : "(no tags)";
}

// As [name, the content for a row].
function columnsFor([first], source) {
  const withProbability = (label, share) => html`${labelText(label)}
    ${share !== null && html`<small>probability ${percent(share)}</small>`}`;
  return [
    ["Where", (row) => html`${place(row)}${cases(row)}`],
    ["Label", (row) => withProbability(row.label, row.probability)],
    ["The model's answer", (row) => withProbability(row.prediction, row.prediction_probability)],
    first.margin !== null && ["Margin for the label", (row) => number(row.margin)],
    source && ["The row", (row) => html`<${Row} source=${source} row=${row.row} place=${place(row)} />`],
  ].filter(Boolean);
}

const place = ({ file, line, row }) => file ?? (line === null ? `Row ${row} (from 0)` : `Line ${line}`);
const cases = (row) => row.cases !== 1 && html`<small>${count(row.cases)} cases</small>`;

function List({ model, training }) {
  const [limit, setLimit] = useState(FIRST_ROWS);
  const path = `models/${model.id}/held_out`;
  const other = model.spec.validation?.dataset_id;
  async function load() {
    const page = await call(query(path, { worst: true, limit }));
    const [source] = other ? await found("datasets", [other]) : [training];
    return { ...page, source };
  }
  const state = useLoad(load, [model.id, limit]);
  const save = () => download(`${path}?worst=true`, "labels-to-check.csv", { headers: { Accept: "text/csv" } });
  if (state.error?.code === "no_held_out_rows") return html`<p><${Prose} text=${state.error.message} /></p>`;
  function list({ items, next, source }) {
    const columns = columnsFor(items, source);
    const more = () => setLimit(items.length + MORE_ROWS);
    return html`
      <p>Of ${count(model.validation.rows)} held-out rows${source && html` of <b>${source.name}</b>`}, these have the
        labels that the model believes least. Check before you change one: it may just be a hard case.</p>
      ${!source && html`<p class="faint">Their dataset has been deleted, so their values cannot be shown.</p>`}
      <div class="suspects"><${Table} stacked label="The likeliest wrong labels" header=${columns.map(([name]) => name)}
        rows=${items.map((row) => columns.map(([, content]) => content(row)))} /></div>
      <div class="row beside">
        ${next && items.length < MOST_ROWS && html`<button type="button" onClick=${more}>Show more rows</button>`}
        <${Action} act=${save}>Save the whole list as CSV<//>
      </div>`;
  }
  return html`<${Loaded} state=${state}>${list}<//>`;
}

function Row({ source, row, place }) {
  const now = Boolean(source.image_shape) || source.width <= WIDEST_UNASKED;
  return html`<${OnRequest} now=${now} button="Show" label="Show the values of ${place}">
    <${Values} source=${source} row=${row} place=${place} />
  <//>`;
}

// As [name, value]. A matrix lists only what is not 0.
function entriesOf(source, instance) {
  if (source.kind === "matrix") return instance.indices.map((index, at) => [`${index}:`, instance.values[at]]);
  return source.columns.map(({ name }) => [name, instance[name]]);
}

function Values({ source, row, place }) {
  const state = useLoad(() => call(query(`datasets/${source.id}/rows`, { cursor: row, limit: 1 })), [source.id, row]);
  const entry = ([name, value]) =>
    html`<li><span class="faint">${name}</span> ${value === null ? "(missing)" : [value].flat().join(", ")}</li>`;
  function values({ items }) {
    if (source.image_shape) return html`<${MatrixRows} dataset=${source} rows=${items} />`;
    const entries = entriesOf(source, items[0]);
    const [rest, unlisted] = [entries.slice(FIRST_VALUES, MOST_VALUES), entries.length - MOST_VALUES];
    return html`<ul class="values">${entries.slice(0, FIRST_VALUES).map(entry)}</ul>
      ${
        rest.length > 0 &&
        html`<${Fold} title=${html`More values<span class="unseen"> of ${place}</span>`}>
          <ul class="values">${rest.map(entry)}${unlisted > 0 && html`<li>and ${count(unlisted)} more</li>`}</ul>
        <//>`
      }`;
  }
  if (state.error?.code === "row_too_large") return "It is too large to show.";
  return html`<${Loaded} state=${state}>${values}<//>`;
}
