// Why `auto` or a search chose this model, and how it was trained.

import { allItems, useLoad } from "../core/api.js";
import { Chart } from "../core/chart.js";
import { count, duration, METRICS, metricHeading, number, percent } from "../core/format.js";
import { Fold } from "../core/forms.js";
import { Card, Figures, Loaded, Prose, Some, Table } from "../core/parts.js";
import { html } from "../core/view.js";

const RANKED_BY = ["log_loss", "error_rate", "auc"];

function Leaderboard({ model }) {
  const state = useLoad(() => allItems(`models/${model.id}/leaderboard`), [model.id]);
  const header = ["Candidate", "Share of this model", ...RANKED_BY.map(metricHeading), "Time"];
  const cells = (each) => [
    html`${each.candidate}${each.stopped && html`<small><${Prose} text=${each.stopped} /></small>`}`,
    percent(each.weight || null),
    ...RANKED_BY.map((metric) => METRICS[metric].show(each[metric])),
    duration(each.seconds),
  ];
  const table = (some) => html`<${Table} stacked label="Candidates" header=${header} rows=${some.map(cells)} />`;
  const pages = (entries) =>
    html`<${Some} items=${entries} size=${20} noun="candidates" nameOf=${(each) => each.candidate}>${table}<//>`;
  const weighted = (model.spec.weight || model.spec.class_weight) && " Here, rows count by their weights.";
  return html`<p class="faint">Best first. All were judged on the same held-out rows.${weighted}</p>
    <${Loaded} state=${state}>${pages}<//>`;
}

export function Choice({ model, again }) {
  const simpler = () => again(model.simple_model.spec);
  return html`<${Card} title="Why this model was chosen">
    <p><${Prose} text=${model.solver_reason} /></p>
    ${model.simple_model && again && html`<button onClick=${simpler}>Train the simpler model</button>`}
    <${Fold} title="The candidates (${count(model.candidates)})"><${Leaderboard} model=${model} /><//>
  <//>`;
}

function Path({ model, path }) {
  const byError = model.spec.validation?.metric === "error_rate";
  const [name, field, show] = byError
    ? ["error rate", "validation_error_rate", percent]
    : ["loss", "validation_risk", number];
  const points = path.filter((point) => point[field] != null).map((point) => [point.lambda, point[field]]);
  if (points.length < 2) return null;
  const lines = [
    { label: "tried", points },
    { label: "chosen", mark: true, points: points.filter(([lambda]) => lambda === model.lambda) },
  ];
  const rows = points.map(([lambda, value]) => [number(lambda), show(value, 4)]);
  return html`<div>
    <h3>Held-out ${name} against λ</h3>
    <${Chart} x="λ, the strength of the penalty" y=${name} logX percentY=${byError} lines=${lines} />
    <${Fold} title="The ${name} at each λ"><${Table} label="By λ" header=${["λ", name]} rows=${rows} /><//>
  </div>`;
}

export function Training({ model }) {
  const state = useLoad(() => (model.lambda == null ? [] : allItems(`models/${model.id}/path`)), [model.id]);
  const values = {
    solver: model.solver,
    λ: number(model.lambda),
    time: duration(model.metrics.solve_seconds),
    "cluster workers": model.cluster && String(model.cluster.workers),
  };
  return html`<${Card} title="How it was trained">
    <div class="pair">
      <div>
        ${!model.candidates && html`<p><${Prose} text=${model.solver_reason} /></p>`}
        <${Figures} values=${values} />
      </div>
      <${Loaded} state=${state}>${(path) => html`<${Path} model=${model} path=${path} />`}<//>
    </div>
  <//>`;
}
