// A model on a whole dataset: its answers, its mistakes, drift, and what each column is worth.

import { call, download } from "../core/api.js";
import { count, number, numeric, percent } from "../core/format.js";
import { Check, Field, FileField, Fold, Form } from "../core/forms.js";
import { useDatasetChoices } from "../core/list.js";
import { Badge, Bars, Card, Some, Table, Warnings } from "../core/parts.js";
import { upload } from "../core/transfers.js";
import { html, useRef, useState } from "../core/view.js";
import { byRole, checkRoles, READING } from "../datasets/uploader.js";
import { Confusion } from "./confusion.js";
import { Judgement } from "./verdict.js";

const byColumn = ({ column }) => column;
const move = (psi) =>
  html`<${Badge} tone=${psi < 0.1 ? "good" : psi > 0.25 ? "bad" : "caution"}>${psi < 0.1 ? "calm" : psi > 0.25 ? "large move" : "some move"}<//>`;

async function score(model, body, values) {
  const keep = values
    .get("keep")
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean);
  const json = {
    model_id: model.id,
    ...body,
    ...(keep.length && { keep }),
    ...(values.has("explain") && { explain: 3 }),
  };
  const reply = await download("predict", "answers.csv", { json, headers: { Accept: "text/csv" } });
  return html`<p>The answers are in your downloads, as answers.csv.</p><${Warnings} list=${JSON.parse(reply.headers.get("Riskmin-Warnings"))} />`;
}

async function evaluate(model, json) {
  const evaluation = await call(`models/${model.id}/evaluate`, { json });
  const flattered =
    json.dataset_id === model.dataset_id &&
    html`<p class="warning">These are its own training rows, so the figures flatter it.</p>`;
  return html`<div class="stack">
    <${Judgement} evaluation=${evaluation} rows="rows">${flattered}<//><${Confusion} classes=${model.classes} evaluation=${evaluation} />
  </div>`;
}

async function drift(model, { dataset_id }) {
  const { rows, columns, predictions, warnings } = await call(`models/${model.id}/drift`, { json: { dataset_id } });
  const header = ["Column", "Move", "Index (PSI)", "Missing", "Missing in training", "New levels"];
  const cells = (each) => [
    String(each.column),
    move(each.psi),
    number(each.psi),
    ...[each.missing, each.training_missing, each.unseen].map(percent),
  ];
  return html`<h3>Drift from the training rows</h3>
    <p>The scores of these ${count(rows)} rows: ${move(predictions.psi)} (index ${number(predictions.psi)}). Chance alone gives an index of about ${number(10 / rows, 1)}.</p>
    <${Warnings} list=${warnings} />
    <${Some} items=${columns} size=${15} noun="columns" nameOf=${byColumn}>${(some) => html`<${Table} label="Drift" header=${header} rows=${some.map(cells)} />`}<//>`;
}

async function shuffle(model, { dataset_id }) {
  const { items } = await call(`models/${model.id}/importances`, { json: { dataset_id } });
  return html`<h3>How much worse it gets when a column is shuffled</h3>
    ${dataset_id === model.dataset_id && html`<p class="warning">On its own training rows, a column that it has only memorised counts too.</p>`}
    <${Some} items=${items} size=${15} noun="columns" nameOf=${byColumn}>${(some) =>
      html`<${Bars} header=${["Column", "Harm"]} entries=${some.map((each) => [String(each.column), each.importance])} />`}
    <//>`;
}

const USES = {
  score: ["Download the answers", score],
  evaluate: ["Evaluate", evaluate],
  drift: ["Check drift", drift],
  shuffle: ["Measure what matters", shuffle],
};

export function NewData({ model }) {
  const [[choice, choose], latest] = [useState({}), useRef()];
  const { id = "", files = {}, readAs } = (latest.current = choice);
  const datasets = useDatasetChoices([id]);
  async function submit(values, use, again) {
    let datasetId = id;
    const options = Object.fromEntries(Object.keys(READING).map((name) => [name, values.get(name)]));
    if (!datasetId || (files.file && JSON.stringify(options) !== readAs)) {
      checkRoles(files);
      if (!(datasetId = await upload("datasets", { ...files, ...options, like: model.id }))) return;
      if (latest.current !== choice) return again();
      choose({ id: datasetId, files, readAs: JSON.stringify(options) });
    }
    const threshold = values.get("threshold")?.trim();
    return USES[use][1](
      model,
      { dataset_id: datasetId, ...(threshold && { threshold: numeric(threshold), positive: model.positive }) },
      values,
    );
  }
  const chosen = Object.values(files)
    .map(({ name }) => name)
    .join(", ");
  return html`<${Card} note="Evaluating, and measuring what matters, need the true labels. The others do not.">
    <${Form} submit=${submit}>
      <div class="pair">
        <${FileField} label="A new file, with any file of labels" name="file" multiple take=${(all) => choose({ files: byRole(all) })}
          hint=${chosen || "It is read as the training file was, and stored as a dataset."} />
        <${Field} label="Or a stored dataset" name="dataset_id" choices=${[["", "none"], ...datasets]} value=${id} onInput=${({ target }) => choose({ id: target.value })} />
      </div>
      <${Fold} title="Options">
        <div class="fields">
          <${Field} label="Columns to keep beside the answers" name="keep" hint="Such as an id, with commas between. For pictures: file." />
          ${(model.tags || model.classes.length === 2) && html`<${Field} label="Threshold" name="threshold" placeholder="the model's own" hint="Above it, ${model.tags ? "a tag is given" : `the answer is ${model.positive}`}." />`}
          <${Check} label="Give three reasons for each answer" name="explain" />
        </div>
        ${(files.file || !id) && html`<div class="fields">${Object.entries(READING).map(([name, field]) => html`<${Field} name=${name} ...${field} />`)}</div>`}
      <//>
      <div class="row">${Object.entries(USES).map(([use, [text]], at) => html`<button value=${use} class=${at ? "" : "main"}>${text}</button>`)}</div>
    <//>
  <//>`;
}
