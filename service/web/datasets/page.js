// One dataset: training on it, and its rows.

import { call, remove, useLoad } from "../core/api.js";
import { count, when } from "../core/format.js";
import { Delete } from "../core/forms.js";
import { Card, Loaded, Picture, paintPixels, Table, Title, Warnings } from "../core/parts.js";
import { go, html, useRef } from "../core/view.js";
import { TrainingForm } from "../training/form.js";
import { TableRows } from "./table_rows.js";

const SAMPLED_CELLS = 30_000;

async function load(id) {
  const [dataset, capabilities] = await Promise.all([call(`datasets/${id}`), call("capabilities")]);
  const limit = Math.min(Math.max(Math.floor(SAMPLED_CELLS / dataset.width), 8), 1000);
  const rows = dataset.width > SAMPLED_CELLS ? [] : (await call(`datasets/${id}/rows?limit=${limit}`)).items;
  return { dataset, capabilities, rows };
}

export function DatasetPage({ id }) {
  const correction = useRef(); // while the table has changes that are not stored: what stores them
  const discard = async () => (await remove(`datasets/${id}`), go("datasets"));
  return html`<${Loaded} state=${useLoad(() => load(id), [id])}>${({ dataset, capabilities, rows }) => html`
    <${Title} about="${count(dataset.rows)} rows · ${count(dataset.width)} columns · ${dataset.read_as.format} · ${when(dataset.created_at)}"
      actions=${html`<${Delete} noun="dataset" consequence="Its models stay, and keep working." act=${discard} />`}>${dataset.name}<//>
    <${Warnings} list=${dataset.warnings} />
    <${Card} title="Train"><${TrainingForm} dataset=${dataset} capabilities=${capabilities} rows=${rows} correction=${correction} /><//>
    ${
      rows.length > 0 &&
      html`<${Card} title="The first rows, as they were read">
      <${dataset.kind === "table" ? TableRows : MatrixRows} dataset=${dataset} rows=${rows.slice(0, 8)} correction=${correction} />
    <//>`
    }`}
  <//>`;
}

function MatrixRows({ dataset: { image_shape: shape }, rows }) {
  const entries = ({ indices, values }) =>
    indices
      .slice(0, 8)
      .map((index, at) => `${index}:${values[at]}`)
      .join("  ") + (indices.length > 8 ? " …" : "");
  if (!shape)
    return html`<${Table} label="Rows" header=${["Label", "Entries that are not 0"]} rows=${rows.map((row) => [String(row.label ?? "–"), entries(row)])} />`;
  const brightest =
    rows.reduce((most, { values }) => values.reduce((one, other) => Math.max(one, other), most), 0) || 1;
  function paint(canvas, { indices, values }) {
    const [byIndex, channels] = [new Map(indices.map((index, at) => [index, values[at]])), shape[2] ?? 1];
    paintPixels(canvas, shape, (at) =>
      [0, 1, 2].map((channel) => (255 * (byIndex.get(at * channels + (channel % channels)) ?? 0)) / brightest),
    );
  }
  const figure = (row, at) => html`<figure>
    <${Picture} label=${row.file ?? `Row ${at + 1}`} paint=${(canvas) => paint(canvas, row)} inputs=${[row]} /><figcaption>${String(row.label ?? "")}</figcaption>
  </figure>`;
  return html`<div class="row">${rows.map(figure)}</div>`;
}
