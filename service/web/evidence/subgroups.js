// How the model does on the rows that share a value of one column.

import { call } from "../core/api.js";
import { count, METRICS, metricHeading, percent } from "../core/format.js";
import { Field, Form } from "../core/forms.js";
import { Intervals } from "../core/intervals.js";
import { Card, Some, Warnings } from "../core/parts.js";
import { html, useState } from "../core/view.js";
import { LabelMatch, useLabelMatch } from "../scoring/label_match.js";
import { Outcome, SubgroupColumn, ToChooser } from "./examined.js";

export function Subgroups({ model, examined }) {
  const { dataset, by } = examined;
  const match = useLabelMatch(model);
  async function submit() {
    if (!by) throw new Error("by: choose the column whose values are the groups.");
    const evaluation = await match.send(dataset.id, (labels) =>
      call(`models/${model.id}/evaluate`, { json: { dataset_id: dataset.id, by, label_map: labels } }),
    );
    return html`<${Outcome}><${Groups} model=${model} dataset=${dataset} by=${by} evaluation=${evaluation} /><//>`;
  }
  let content = html`<${Form} submit=${submit} about=${JSON.stringify([dataset?.id, by])}>
    <${LabelMatch} match=${match} datasetId=${dataset?.id} />
    <div class="row">
      <${SubgroupColumn} examined=${examined} label="Groups by" none="choose a column" />
      <button class="main">Compare the groups</button>
    </div>
  <//>`;
  if (!dataset) content = html`<div class="row"><${ToChooser} examined=${examined} /></div>`;
  if (dataset?.kind === "matrix") content = html`<p>This dataset has no named columns to make groups by.</p>`;
  const note = "Does the model do equally well for each region, age or other group? The rows need true labels.";
  return html`<${Card} title="Subgroups" note=${note}>${content}<//>`;
}

// The server warns only of rows that it recognises.
function Novelty({ model, dataset, evaluation: { seen_rows: seen, warnings } }) {
  if (warnings.some(({ code }) => code === "seen_rows")) return html`<p>Training rows get no intervals.</p>`;
  if (dataset.id === model.dataset_id) {
    return html`<p class="warning">The model was trained on this dataset, so the figures flatter it.</p>`;
  }
  return seen === null && html`<p class="warning">It is not known whether the model was trained on these rows.</p>`;
}

// As [name, the text for a group].
function moreColumns({ classes, positive }, { groups }) {
  const has = (field) => groups.some((group) => group[field] != null);
  const abstains = groups.some(({ coverage }) => coverage < 1);
  return [
    [abstains ? "Rows answered" : "Rows", (group) => count(group.rows)],
    abstains && ["Share answered", (group) => percent(group.coverage)],
    has("positive_rate") && [`Answered ${positive}`, (group) => percent(group.positive_rate)],
    has("positive_rate") && ["Found (recall)", (group) => percent(group.recall[classes.indexOf(positive)])],
    has("false_positive_rate") && ["False positive rate", (group) => percent(group.false_positive_rate)],
    has("set_coverage") && ["Sets with the true class", (group) => percent(group.set_coverage)],
  ].filter(Boolean);
}

function Groups({ model, dataset, by, evaluation }) {
  const fields = ["error_rate", "auc", "log_loss"].filter((each) => evaluation[each] != null);
  const [field, choose] = useState("error_rate");
  const { interval, show } = METRICS[field];
  const name = metricHeading(field);
  const more = moreColumns(model, evaluation);
  const rows = evaluation.groups.map((group) => ({
    name: group.value === null ? "(missing)" : String(group.value),
    estimate: group[field],
    interval: group[interval],
    text: group[field] === null ? whyNone(group) : null,
    cells: more.map(([, text]) => text(group)),
  }));
  const header = [by, evaluation[interval] ? `${name} (95% interval)` : name, ...more.map(([each]) => each)];
  const unlabelled = evaluation.unlabelled_rows;
  return html`
    <${Warnings} list=${evaluation.warnings} />
    <${Novelty} model=${model} dataset=${dataset} evaluation=${evaluation} />
    <div class="row"><${Field} label="Figure to draw" choices=${fields.map((each) => [each, metricHeading(each)])}
      value=${field} onInput=${({ target }) => choose(target.value)} /></div>
    <${Some} items=${rows} size=${20} noun="groups">${(some) => html`
      <${Intervals} label="Subgroups" header=${header} rows=${some} show=${show} percent=${show === percent}
        reference=${evaluation[field]} caption="Dashed line: ${show(evaluation[field])}, for all groups together" />`}
    <//>
    <p class="faint">From ${count(evaluation.rows)} ${evaluation.coverage < 1 && "answered "}rows of ${dataset.name}.
      ${unlabelled > 0 && ` Left out for lack of a label: ${count(unlabelled)}.`}
      ${model.tags && " A row is wrong unless all its tags are right."}
      ${" Of many groups, some will differ by chance alone."}</p>`;
}

const whyNone = ({ rows }) => html`None<small>${rows === 0 ? "no row was answered" : "it lacks a class"}</small>`;
