// Why `auto` or a search chose this model, and how it was trained.

import { allItems, useLoad } from "../core/api.js";
import { Chart } from "../core/chart.js";
import { count, duration, metricName, number, percent, range, score } from "../core/format.js";
import { Fold } from "../core/forms.js";
import { Card, Figures, Loaded, Prose, Some, Table } from "../core/parts.js";
import { html } from "../core/view.js";

// The server's reason ends with the offer of a simpler model, which is shown apart.
const reasonOf = ({ solver_reason: reason }) => reason.replace(/ A simpler candidate with a proof, .*/s, "");

function Simpler({ offer: { candidate, ties, metric, difference, interval, spec }, again }) {
  const signed = (value) => `${value > 0 ? "+" : ""}${number(value, 2)}`;
  const better = metric === "auc" || metric === "average_precision" ? "higher" : "lower";
  return html`<h3>${ties ? "A simpler model is as good" : "A simpler model may be as good"}</h3>
    <p>
      The candidate <b>${candidate}</b> can be read, and has a proof.
      ${ties ? " It is no worse, within sampling error." : " The rows are too few to tell which is better."}
      ${" "}Its held-out ${metricName(metric)} differs from this model's by ${signed(difference)}
      ${" "}(${range(interval, signed)}, at 95%), where ${better} is better.
    </p>
    ${
      again
        ? html`<div class="row"><button onClick=${() => again(spec)}>Train the simpler model</button></div>`
        : html`<p class="faint">To train it, you need this model's dataset, which is not on this server.</p>`
    }`;
}

function Leaderboard({ model }) {
  const state = useLoad(() => allItems(`models/${model.id}/leaderboard`), [model.id]);
  const header = ["Candidate", "Share of this model", "Log loss", "Error", "AUC", "Time"];
  const cells = (each) => [
    html`${each.candidate}${each.stopped && html`<small><${Prose} text=${each.stopped} /></small>`}`,
    percent(each.weight || null),
    number(each.log_loss, 4),
    percent(each.error_rate),
    score(each.auc),
    duration(each.seconds),
  ];
  const table = (some) => html`<${Table} stacked label="Candidates" header=${header} rows=${some.map(cells)} />`;
  const pages = (entries) =>
    html`<${Some} items=${entries} size=${20} noun="candidates" nameOf=${(each) => each.candidate}>${table}<//>`;
  return html`<p class="faint">Best first. Each has its own figures, on the same held-out rows.</p>
    <${Loaded} state=${state}>${pages}<//>`;
}

export function Choice({ model, again }) {
  const isBlend = model.solver === "blend";
  return html`<${Card} title="Why this model was chosen">
    <p><${Prose} text=${reasonOf(model)} /></p>
    ${model.simple_model && html`<${Simpler} offer=${model.simple_model} again=${again} />`}
    ${!model.simple_model && isBlend && html`<p>No simpler model with a proof was found to be as good.</p>`}
    <${Fold} title="The candidates (${count(model.candidates)})"><${Leaderboard} model=${model} /><//>
  <//>`;
}

function Path({ model, path }) {
  const byError = model.spec.validation?.metric === "error_rate";
  const [name, field, show] = byError
    ? ["error", "validation_error_rate", percent]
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
        ${!model.candidates && html`<p><${Prose} text=${reasonOf(model)} /></p>`}
        <${Figures} values=${values} />
      </div>
      <${Loaded} state=${state}>${(path) => html`<${Path} model=${model} path=${path} />`}<//>
    </div>
  <//>`;
}
