// A matrix's first rows, as pictures if that is what they are.

import { Picture, paintPixels, Table } from "../core/parts.js";
import { html } from "../core/view.js";

const ENTRIES = 8;

function entriesOf({ indices, values }) {
  const first = indices.slice(0, ENTRIES).map((index, at) => `${index}:${values[at]}`);
  return [...first, ...(indices.length > ENTRIES ? ["…"] : [])].join("  ");
}

function Pictures({ shape, rows }) {
  const channels = shape[2] ?? 1;
  const brightest = rows.flatMap(({ values }) => values).reduce((one, other) => Math.max(one, other), 0) || 1;
  function paint(canvas, { indices, values }) {
    const byIndex = new Map(indices.map((index, at) => [index, values[at]]));
    const level = (at, colour) => (255 * (byIndex.get(at * channels + (colour % channels)) ?? 0)) / brightest;
    paintPixels(canvas, shape, (at) => [0, 1, 2].map((colour) => level(at, colour)));
  }
  const figure = (row, at) => html`<figure>
    <${Picture} label=${row.file ?? `Row ${at + 1}`} paint=${(canvas) => paint(canvas, row)} inputs=${[row]} />
    <figcaption>${String(row.label ?? "")}</figcaption>
  </figure>`;
  return html`<div class="row">${rows.map(figure)}</div>`;
}

export function MatrixRows({ dataset, rows }) {
  if (dataset.image_shape) return html`<${Pictures} shape=${dataset.image_shape} rows=${rows} />`;
  const cells = rows.map((row) => [String(row.label ?? "–"), entriesOf(row)]);
  return html`<${Table} label="Rows" header=${["Label", "Entries that are not 0"]} rows=${cells} />`;
}
