// How good a model is, and how it came to be.

import { allItems, useLoad } from "../core/api.js";
import { Chart } from "../core/chart.js";
import { duration, number, percent } from "../core/format.js";
import { Card, Figures, Loaded, Prose, Some, Table } from "../core/parts.js";
import { html } from "../core/view.js";
import { Confusion } from "./confusion.js";
import { Curves } from "./curves.js";
import { Verdict } from "./verdict.js";
import { WhatMatters } from "./what_matters.js";

export const Summary = ({ model, family, dataset, again }) => html`
  <${Verdict} model=${model} />
  <div class="pair">
    ${model.validation && html`<${Confusion} classes=${model.classes} evaluation=${model.validation} />`}
    <${WhatMatters} model=${model} family=${family} dataset=${dataset} />
  </div>
  ${model.validation && html`<${Curves} model=${model} again=${again} />`}
  ${model.simple_model && html`<${Simpler} offer=${model.simple_model} again=${again} />`}
  ${model.candidates > 0 && html`<${Leaderboard} model=${model} />`}
  <div class="pair"><${Training} model=${model} />${model.lambda != null && html`<${Path} model=${model} />`}</div>`;

function Simpler({ offer: { candidate, ties, metric, difference, interval, spec }, again }) {
  const signed = (value) => `${value > 0 ? "+" : ""}${number(value, 2)}`;
  return html`<${Card} title=${ties ? "A simpler model is as good" : "A simpler model may be as good"}>
    <p><b>${candidate}</b> can be read, and has a proof. Its held-out ${metric === "auc" ? "AUC" : metric.replace("_", " ")} differs from this model's by ${signed(difference)} (${interval.map(signed).join(" to ")}, at 95%).
      ${ties ? " It is no worse, within sampling error." : " The rows are too few to tell which is better."}</p>
    ${again && html`<button onClick=${() => again(spec)}>Train the simpler model</button>`}
  <//>`;
}

function Leaderboard({ model }) {
  const header = ["Candidate", "Log loss", "Error", "AUC", "Seconds", "Weight"];
  const cells = (each) => [
    each.candidate,
    each.stopped ?? number(each.log_loss, 4),
    percent(each.error_rate),
    number(each.auc, 4),
    number(each.seconds, 2),
    percent(each.weight || null),
  ];
  return html`<${Card} title="Leaderboard" note="All that was tried, on the same held-out rows. The weight is its share of this model.">
    <${Loaded} state=${useLoad(() => allItems(`models/${model.id}/leaderboard`), [model.id])}>${(entries) => html`
      <${Some} items=${entries} size=${20} noun="candidates" nameOf=${(each) => each.candidate}>${(some) =>
        html`<${Table} label="Leaderboard" header=${header} rows=${some.map(cells)} />`}
      <//>`}
    <//>
  <//>`;
}

// Both figures are rounded away from the claim, so that they stay true.
function Proof({ metrics: { objective, duality_gap: gap, epsilon_reached: reached } }) {
  const share = Math.max(reached, 1e-8).toLocaleString("en", {
    style: "percent",
    maximumSignificantDigits: 2,
    roundingMode: "ceil",
  });
  const least = Number(
    (objective - gap).toLocaleString("en", { maximumSignificantDigits: 7, roundingMode: "floor", useGrouping: false }),
  );
  return html`
    <p>On the training rows, no model of this kind can have an objective more than <b>${share}</b> below this one's. Anyone can check that from the certificate.</p>
    <${Figures} values=${{ objective: number(objective, 7), "proved lower bound": number(least, 7) }} />`;
}

function Training({ model }) {
  const { metrics, cluster } = model;
  const values = {
    solver: model.solver,
    λ: number(model.lambda),
    time: duration(metrics.solve_seconds),
    "cluster workers": cluster && String(cluster.workers),
  };
  return html`<${Card} title="How it was trained">
    <p><${Prose} text=${model.solver_reason} /></p>
    <${Figures} values=${values} />
    ${metrics.duality_gap == null ? html`<p class="faint">It has no certificate, which needs a convex problem with a penalty.</p>` : html`<${Proof} metrics=${metrics} />`}
  <//>`;
}

function Path({ model }) {
  const { value: path } = useLoad(() => allItems(`models/${model.id}/path`), [model.id]);
  if (!(path?.length > 1)) return null;
  const points = path.map((point) => [point.lambda, point.validation_error_rate]);
  const lines = [
    { label: "tried", points },
    { label: "chosen", mark: true, points: points.filter(([lambda]) => lambda === model.lambda) },
  ];
  return html`<${Card} title="Held-out error against λ"><${Chart} x="λ" y="error rate" logX lines=${lines} /><//>`;
}
