// One dataset: training on it, and its rows.

import { call, remove, useLoad } from "../core/api.js";
import { count, when } from "../core/format.js";
import { Delete } from "../core/forms.js";
import { Card, Loaded, Title, Warnings } from "../core/parts.js";
import { go, html, useRef, useState } from "../core/view.js";
import { draftOf } from "../training/draft.js";
import { TrainingForm } from "../training/form.js";
import { discardIfSpare, handOver, isPending, noteUpload, storeCorrected } from "./corrections.js";
import { MatrixRows } from "./matrix_rows.js";
import { TableRows } from "./table_rows.js";

const SAMPLED_CELLS = 30_000;
const SHOWN_ROWS = 8;

async function rowsOf({ id, width, kind }) {
  if (kind === "matrix" && width > SAMPLED_CELLS) return [];
  const limit = kind === "table" ? Math.min(Math.floor(SAMPLED_CELLS / width), 200) : 0;
  return (await call(`datasets/${id}/rows?limit=${Math.max(limit, SHOWN_ROWS)}`)).items;
}

async function load(id) {
  const [dataset, capabilities] = await Promise.all([call(`datasets/${id}`), call("capabilities")]);
  noteUpload(dataset.id);
  return { dataset, capabilities, rows: await rowsOf(dataset) };
}

// A corrected table takes the old one's place on the page and in the address, so that the user's place is kept.
// `settle` gives the dataset once every correction is stored, or null if the user has left. Its calls take turns.
function useCorrected(first) {
  const [shown, setShown] = useState(first);
  const latest = useRef(first.dataset);
  const turn = useRef(Promise.resolve());
  async function storeAll() {
    const page = location.hash;
    const dataset = latest.current;
    const draft = draftOf(dataset.id).get();
    if (!isPending(dataset, draft)) return dataset;
    const next = await storeCorrected(dataset, draft);
    const rows = next && (await rowsOf(next));
    if (!next || location.hash !== page) return null;
    handOver(dataset, next, draft);
    latest.current = next;
    setShown({ dataset: next, rows });
    history.replaceState(null, "", `#/datasets/${next.id}`);
    await discardIfSpare(dataset);
    return storeAll();
  }
  function settle() {
    turn.current = turn.current.then((last) => (last === null ? null : storeAll()), storeAll);
    return turn.current;
  }
  return { ...shown, settle };
}

function Dataset({ capabilities, ...first }) {
  const { dataset, rows, settle } = useCorrected(first);
  const size = `${count(dataset.rows)} rows · ${count(dataset.width)} columns`;
  async function discard() {
    await remove(`datasets/${dataset.id}`);
    go("datasets");
  }
  return html`
    <${Title} about="${size} · ${dataset.read_as.format} · ${when(dataset.created_at)}"
      actions=${html`<${Delete} noun="dataset" consequence="Its models stay, and keep working." act=${discard} />`}>
      ${dataset.name}
    <//>
    <${Warnings} list=${dataset.warnings} />
    <${Card} title="Train">
      <${TrainingForm} dataset=${dataset} capabilities=${capabilities} rows=${rows} settle=${settle} />
    <//>
    ${
      rows.length > 0 &&
      html`<${Card} title="The first rows, as they were read">
        <${dataset.kind === "table" ? TableRows : MatrixRows} dataset=${dataset} rows=${rows.slice(0, SHOWN_ROWS)}
          settle=${settle} />
      <//>`
    }`;
}

export const DatasetPage = ({ id }) =>
  html`<${Loaded} state=${useLoad(() => load(id), [id])}>${(loaded) => html`<${Dataset} ...${loaded} />`}<//>`;
