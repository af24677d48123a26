// The held-out rows' curves: what other thresholds gave, and how far the probabilities came true.

import { call, useLoad } from "../core/api.js";
import { Chart, COLOURS, GREY } from "../core/chart.js";
import { count, percent } from "../core/format.js";
import { Fold } from "../core/forms.js";
import { Card, Loaded, Table } from "../core/parts.js";
import { html } from "../core/view.js";
import { Thresholds } from "./thresholds.js";

const diagonal = (label) => ({ label, colour: GREY, dashed: true, points: [0, 1].map((end) => [end, end]) });

function Reliability({ bins }) {
  const seen = { label: "held out", points: bins.map(({ probability, observed }) => [probability, observed]) };
  const rows = bins.map((bin) => [percent(bin.probability), percent(bin.observed), count(bin.rows)]);
  return html`
    <${Chart} shares x="probability given" y="share that came true" lines=${[seen, diagonal("ideal")]} />
    <${Fold} title="Reliability in figures">
      <${Table} label="Reliability" header=${["Probability given", "Came true", "Rows"]} rows=${rows} />
    <//>`;
}

function Charts({ curves: { thresholds, reliability }, point }) {
  const lines = (x, y, start = []) => [
    { label: "held out", points: [...start, ...thresholds.map((each) => [each[x], each[y]])] },
    { label: "threshold", mark: true, colour: COLOURS[1], points: [[point[x], point[y]]] },
  ];
  const roc = [...lines("false_positive_rate", "recall", [[0, 0]]), diagonal("chance")];
  return html`<div class="trio">
    <div>
      <h3>Precision and recall</h3><${Chart} shares x="recall" y="precision" lines=${lines("recall", "precision")} />
    </div>
    <div><h3>ROC</h3><${Chart} shares x="false positive rate" y="recall" lines=${roc} /></div>
    ${reliability.length > 0 && html`<div><h3>Reliability</h3><${Reliability} bins=${reliability} /></div>`}
  </div>`;
}

function HeldOutCurves({ curves, ...rest }) {
  if (curves.thresholds.length) {
    const charts = (point) => html`<${Charts} curves=${curves} point=${point} />`;
    return html`<${Thresholds} points=${curves.thresholds} ...${rest}>${charts}<//>`;
  }
  const note = curves.reliability.length
    ? "Of the held-out answers that were given with a probability of 80%, about 80% should be right."
    : "It gives scores, and no probabilities. To get those, train it again with calibration.";
  return html`<${Card} title="Can its probabilities be trusted?" note=${note}>
    ${curves.reliability.length > 0 && html`<${Reliability} bins=${curves.reliability} />`}
  <//>`;
}

export function Curves({ model, ...rest }) {
  const state = useLoad(() => call(`models/${model.id}/curves`), [model.id]);
  if (state.value) return html`<${HeldOutCurves} model=${model} curves=${state.value} ...${rest} />`;
  const old = html`<p>An earlier release trained it, and kept no curves. Train it again to get them.</p>`;
  return html`<${Card} title="Thresholds and probabilities">
    ${state.error?.code === "no_curves" ? old : html`<${Loaded} state=${state} />`}
  <//>`;
}
