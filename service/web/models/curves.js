// What other thresholds gave on the held-out rows, and how far the probabilities came true.

import { call, useLoad } from "../core/api.js";
import { Chart, COLOURS, GREY } from "../core/chart.js";
import { count, number, percent } from "../core/format.js";
import { Field } from "../core/forms.js";
import { Card, Figures } from "../core/parts.js";
import { html, useState } from "../core/view.js";

const diagonal = (label) => ({
  label,
  colour: GREY,
  dashed: true,
  points: [
    [0, 0],
    [1, 1],
  ],
});

export function Curves({ model, again }) {
  const { value: curves } = useLoad(() => call(`models/${model.id}/curves`), [model.id]); // an old model has none
  if (!curves) return null;
  const seen = {
    label: "held-out rows",
    points: curves.reliability.map(({ probability, observed }) => [probability, observed]),
  };
  const reliability =
    seen.points.length > 0 &&
    html`<div><h3>Reliability</h3>
    <${Chart} shares x="probability given" y="share that came true" lines=${[seen, diagonal("ideal")]} /></div>`;
  if (curves.thresholds.length)
    return html`<${Thresholds} model=${model} points=${curves.thresholds} again=${again} reliability=${reliability} />`;
  return reliability && html`<${Card} title="Can its probabilities be trusted?">${reliability}<//>`;
}

// How many are positive and negative, and what the model's own threshold gives. With tags, these are pairs of a row and a tag.
function ownPoint(model, points) {
  const { rows, support, confusion, precision, recall } = model.validation;
  if (model.tags) {
    const positives = support.reduce((total, each) => total + each, 0);
    const distance = ({ threshold }) => Math.abs(threshold - (model.threshold ?? 0));
    return [
      positives,
      rows * support.length - positives,
      points.reduce((best, point) => (distance(point) < distance(best) ? point : best)),
    ];
  }
  const positive = model.classes.indexOf(model.positive);
  const [positives, negatives] = [positive, 1 - positive].map((truth) => confusion[truth][0] + confusion[truth][1]);
  return [
    positives,
    negatives,
    {
      precision: precision[positive],
      recall: recall[positive],
      false_positive_rate: confusion[1 - positive][positive] / negatives,
    },
  ];
}

function Thresholds({ model, points, again, reliability }) {
  const [positives, negatives, own] = ownPoint(model, points);
  const rising = points.toReversed();
  const distance = (point) =>
    Math.abs(point.recall - own.recall) + Math.abs(point.false_positive_rate - own.false_positive_rate);
  const [chosen, choose] = useState(null);
  const at =
    chosen ?? rising.reduce((best, point, index) => (distance(point) < distance(rising[best]) ? index : best), 0);
  const point = chosen == null ? own : rising[at];
  const threshold =
    point.threshold != null
      ? number(point.threshold, 4)
      : model.threshold != null
        ? number(model.threshold, 4)
        : "the model's own";
  const values = {
    threshold,
    "found (recall)": percent(point.recall),
    precision: percent(point.precision),
    missed: count(Math.round(positives * (1 - point.recall))),
    "false alarms": count(Math.round(negatives * point.false_positive_rate)),
  };
  const lines = (x, y, start = []) => [
    { label: "held-out rows", points: [...start, ...points.map((each) => [each[x], each[y]])] },
    { label: "this threshold", mark: true, colour: COLOURS[1], points: [[point[x], point[y]]] },
  ];
  return html`<${Card} title="Where to draw the line" note="${model.tags ? "A tag is given" : `The answer is ${model.positive}`} when its ${model.validation.log_loss == null ? "score" : "probability"} is above the threshold. A lower one finds more, with more false alarms.">
    <${Field} label="Threshold" type="range" min="0" max=${points.length - 1} value=${at} aria-valuetext=${threshold} onInput=${({ target }) => choose(Number(target.value))} />
    <div class="title">
      <${Figures} values=${values} />
      ${again && chosen != null && html`<button onClick=${() => again({ threshold: point.threshold, positive: model.positive, costs: null, guarantee: model.guarantee?.sets ? model.spec.guarantee : null })}>Train again with this threshold</button>`}
    </div>
    <div class="trio">
      <div><h3>ROC</h3><${Chart} shares x="false positive rate" y="recall" lines=${[...lines("false_positive_rate", "recall", [[0, 0]]), diagonal("chance")]} /></div>
      <div><h3>Precision and recall</h3><${Chart} shares x="recall" y="precision" lines=${lines("recall", "precision")} /></div>
      ${reliability}
    </div>
  <//>`;
}
