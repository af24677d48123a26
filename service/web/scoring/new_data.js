// A model on a whole dataset: its answers, its mistakes, drift, and what each column is worth.

import { call, download } from "../core/api.js";
import { numeric, quoted } from "../core/format.js";
import { Check, Field, Fold, Form } from "../core/forms.js";
import { Bars, Card, Some, Warnings } from "../core/parts.js";
import { html } from "../core/view.js";
import { cellsOf } from "../datasets/cells.js";
import { DataChooser, useDataChoice } from "../datasets/chooser.js";
import { Confusion } from "../models/confusion.js";
import { Judgement } from "../models/verdict.js";
import { Drift } from "./drift.js";
import { LabelMatch, useLabelMatch } from "./label_match.js";
import { nameOf, whyNoReasons } from "./reasons.js";

function ownThreshold(model, values) {
  const text = values.get("threshold")?.trim();
  return text ? { threshold: numeric(text), positive: model.positive } : {};
}

async function score({ model, dataset_id, values }) {
  const keep = cellsOf(values.get("keep"), ",").filter(Boolean);
  const json = { model_id: model.id, dataset_id, ...ownThreshold(model, values) };
  if (keep.length > 0) json.keep = keep;
  if (values.has("explain")) json.explain = 3;
  const reply = await download("predict", "answers.csv", { json, headers: { Accept: "text/csv" } });
  return html`<p>The answers are in your downloads, as answers.csv.</p>
    <${Warnings} list=${JSON.parse(reply.headers.get("Riskmin-Warnings"))} />`;
}

async function evaluate({ model, dataset_id, values, match }) {
  const json = { dataset_id, ...ownThreshold(model, values) };
  const evaluation = await match.send(dataset_id, (label_map) =>
    call(`models/${model.id}/evaluate`, { json: { ...json, label_map } }),
  );
  // A model from a bundle or an earlier release does not know its training rows, so the server gives intervals.
  if (dataset_id === model.dataset_id) {
    Object.assign(evaluation, { error_interval: null, auc_interval: null, log_loss_interval: null });
  }
  return html`<div class="stack">
    <${Judgement} model=${model} evaluation=${evaluation} threshold=${json.threshold} />
    <${Confusion} classes=${model.classes} evaluation=${evaluation} />
  </div>`;
}

async function drift({ model, dataset_id }) {
  return html`<${Drift} drift=${await call(`models/${model.id}/drift`, { json: { dataset_id } })} />`;
}

async function shuffle({ model, dataset_id, match }) {
  const { items } = await match.send(dataset_id, (label_map) =>
    call(`models/${model.id}/importances`, { json: { dataset_id, label_map } }),
  );
  const entry = ({ column, importance }) => [nameOf(model, { column }), importance];
  const note =
    "Harm is the rise in log loss, or in the error rate if the model gives no probabilities. " +
    "Columns that stand in for each other may all seem unimportant.";
  return html`<${Card} title="How much worse it gets when a column is shuffled" note=${note}>
    ${
      dataset_id === model.dataset_id &&
      html`<p class="warning">On its own training rows, a column that it memorised counts too.</p>`
    }
    <${Some} items=${items} size=${15} noun="columns" nameOf=${({ column }) => column}>
      ${(some) => html`<${Bars} header=${["Column", "Harm"]} entries=${some.map(entry)} />`}
    <//>
  <//>`;
}

const USES = {
  score: ["Download the answers", score],
  evaluate: ["Evaluate", evaluate],
  drift: ["Check drift", drift],
  shuffle: ["Measure what matters", shuffle],
};

function Options({ model }) {
  const isPromised = model.guarantee && !model.guarantee.sets; // another threshold would void that
  const hasThreshold = (model.tags || model.classes.length === 2) && !isPromised;
  const above = model.tags ? "a tag is given" : `the answer is ${quoted(model.positive)}`;
  return html`<${Fold} title="Options">
    <div class="fields">
      ${
        hasThreshold &&
        html`<${Field} label="Threshold" name="threshold" placeholder="the model's own"
          hint="Such as 0.3. Above it, ${above}." />`
      }
      <${Field} label="Columns to download too" name="keep"
        hint=${model.image_shape ? "For the pictures' names: `file`." : "Such as an id, with commas between."} />
    </div>
    ${!whyNoReasons(model) && html`<${Check} label="Give three reasons beside each answer" name="explain" />`}
  <//>`;
}

export function NewData({ model }) {
  const choice = useDataChoice(`rows for ${model.id}`, model.id);
  const match = useLabelMatch(model);
  async function submit(values, use, again) {
    const dataset_id = await choice.datasetId(again);
    if (!dataset_id) return null;
    const [, run] = USES[use];
    return html`<div class="answer">${await run({ model, dataset_id, values, match })}</div>`;
  }
  // No single pixel says much.
  const uses = Object.entries(USES).filter(([use]) => use !== "shuffle" || !model.image_shape);
  const button = ([use, [text]], at) => html`<button value=${use} class=${at === 0 ? "main" : ""}>${text}</button>`;
  return html`<${Card}>
    <${Form} submit=${submit}>
      <${DataChooser} choice=${choice} />
      <${Options} model=${model} />
      <${LabelMatch} match=${match} datasetId=${choice.id} />
      <div class="row">${uses.map(button)}</div>
      <small>Answers and drift need no labels. For anything else, the rows need their true labels.</small>
    <//>
  <//>`;
}
