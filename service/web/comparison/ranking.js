// Models in order of their held-out figures. Only those of one target, judged on one set of data, share a ranking.

import { asked, count, METRICS, metricHeading, metricName, number, percent } from "../core/format.js";
import { Field } from "../core/forms.js";
import { Intervals } from "../core/intervals.js";
import { Card } from "../core/parts.js";
import { areEqual, html, useKept } from "../core/view.js";
import { groupsOf } from "./entries.js";

const RANKED_BY = ["error_rate", "log_loss", "auc"];

const judgeOf = ({ spec }) => spec.validation?.dataset_id;
const judgedOn = (model) => judgeOf(model) ?? model.dataset_id;
const allEqual = (items) => items.every((item) => areEqual(item, items[0]));

// A file that was uploaded twice has two ids, and one digest.
function areRankable({ model: one }, { model: other }) {
  if (one.spec.target !== other.spec.target) return false;
  const haveOneDigest = one.dataset_digest && one.dataset_digest === other.dataset_digest;
  return judgedOn(one) === judgedOn(other) || (haveOneDigest && !judgeOf(one) && !judgeOf(other));
}

// What the held-out rows stand for: new rows like these, new groups, or later rows.
function keptApart({ split }) {
  if (split?.by === "group") return split.column ? `by ${split.column}` : "by group";
  if (split?.by === "time") return `the latest by ${split.column ?? "their order"}`;
  return split?.by === "copies" ? "copies together" : "";
}

// Folds and a forest's samples hold out every row. Which rows a part has, depends on the seed.
function rowsHeldOut(model) {
  const { spec, split, validation, warnings } = model;
  if (judgeOf(model)) return [judgeOf(model), validation.rows];
  const { fraction, folds } = spec.validation ?? {};
  const isCutShort = warnings.some(({ code }) => code === "validation_cut_short");
  const isPart = fraction || spec.guarantee || isCutShort || split?.by === "time";
  if (!isPart) return [validation.rows];
  return [validation.rows, model.dataset_id, keptApart(model), fraction, folds, spec.guarantee?.fraction, spec.seed];
}

function howHeldOut(model) {
  const { folds, fraction } = model.spec.validation ?? {};
  let how = "out of bag";
  if (judgeOf(model)) how = "a separate dataset";
  else if (folds) how = `${folds} folds`;
  else if (fraction) how = `${asked(fraction)} of the data`;
  return html`${count(model.validation.rows)}<small>${[how, keptApart(model)].filter(Boolean).join(", ")}</small>`;
}

function remarks({ job, model }) {
  const parts = [
    !model.converged && "stopped short",
    model.threshold != null && `answers by a threshold of ${number(model.threshold)}`,
    model.spec.costs && "answers by its costs",
    model.guarantee?.error_rate && "judged here as if it answered every row",
    model.imported_from && "figures from its bundle, not checked here",
    `fitted in ${number(model.metrics.solve_seconds, 2)}\u00a0s`,
  ];
  return html`${parts.filter(Boolean).join(" · ")}${job && html` · <a href="#/jobs/${job.id}">its job</a>`}`;
}

function Caveat({ models, areSameRows }) {
  if (!allEqual(models.map(keptApart)) && !models.some(judgeOf))
    return html`<p class="warning"><b>The rows were held out in different ways.</b> New groups and later rows are
      harder than shuffled ones, so some models had an easier test. To be fair, test them on new rows, below.</p>`;
  if (areSameRows) return null;
  return html`<p class="warning"><b>These figures come from different rows of this data,</b> so part of any gap is
    luck. To be sure, test the models on new rows, below.</p>`;
}

function Ranking({ entries, datasetName }) {
  const models = entries.map(({ model }) => model);
  const [chosen, choose] = useKept(`order of ${entries[0].id}`, "error_rate");
  const metrics = RANKED_BY.filter((name) => models.some(({ validation }) => validation[name] != null));
  const metric = metrics.includes(chosen) ? chosen : "error_rate";
  const others = metrics.filter((name) => name !== metric);
  function badness({ model }) {
    const value = model.validation[metric];
    if (value == null) return Number.MAX_VALUE;
    return metric === "auc" ? -value : value;
  }
  function row(entry) {
    const { model } = entry;
    return {
      name: html`<a href="#/models/${model.id}">${entry.name}</a>`,
      note: remarks(entry),
      estimate: model.validation[metric],
      interval: model.validation[METRICS[metric].interval],
      cells: [...others.map((name) => METRICS[name].show(model.validation[name])), howHeldOut(model)],
    };
  }
  const [first] = models;
  const areSameRows = allEqual(models.map(rowsHeldOut));
  const some = areSameRows ? `${models.length > 1 ? "the same " : ""}${count(first.validation.rows)} ` : "";
  const rows = judgeOf(first) ? "rows" : "held-out rows";
  const title = `Predicting ${first.spec.target ?? "labels"}, on ${some}${rows} of ${datasetName(judgedOn(first))}`;
  const lacksLoss = metrics.includes("log_loss") && models.some(({ validation }) => validation.log_loss == null);
  const sawRows = models.some(({ validation }) => !validation.error_interval);
  const baseline = first.validation.baseline_error_rate;
  const notes = [
    models.length > 1 && "The best is first. Where the 95% intervals overlap widely, the order may be chance.",
    areSameRows && baseline != null && `Always giving the commonest answer is wrong on ${percent(baseline)}.`,
    first.tags && "A row counts as wrong unless all its tags are right.",
    lacksLoss && "A model without probabilities has no log loss.",
  ];
  const choices = metrics.map((name) => [name, metricName(name)]);
  const order = html`<${Field} label="Rank by" choices=${choices} value=${metric}
    onInput=${({ target }) => choose(target.value)} />`;
  return html`<${Card} title=${title} note=${notes.filter(Boolean).join(" ")}>
    <${Caveat} models=${models} areSameRows=${areSameRows} />
    ${
      sawRows &&
      html`<p class="warning">A model without an interval was trained on some of these rows, which flatters it.</p>`
    }
    ${models.length > 1 && html`<div class="row">${order}</div>`}
    <${Intervals} label="Ranking: ${title}" rows=${entries.toSorted((a, b) => badness(a) - badness(b)).map(row)}
      header=${["Model", ...[metric, ...others].map(metricHeading), "Rows"]} percent=${metric === "error_rate"}
      caption="${metric === "auc" ? "Higher" : "Lower"} is better" show=${METRICS[metric].show} />
  <//>`;
}

// Each of the entries has a model with held-out figures.
export function Rankings({ entries, datasetName }) {
  const groups = groupsOf(entries, areRankable);
  const haveOneTarget = allEqual(entries.map(({ model }) => model.spec.target));
  const cause = haveOneTarget ? "were judged on different data" : "predict different things";
  return html`
    ${
      groups.length > 1 &&
      html`<p class="warning"><b>These models cannot all be ranked together:</b> they ${cause}. Compare figures only
        within a table.${haveOneTarget && " To compare them all, test them on the same new rows, below."}</p>`
    }
    ${groups.map((own) => html`<${Ranking} key=${own[0].id} entries=${own} datasetName=${datasetName} />`)}`;
}
