// What each threshold gave on the held-out rows, and training again for the recall or precision of one.

import { count, number, percent, quoted } from "../core/format.js";
import { Field } from "../core/forms.js";
import { Card, Figures, Table } from "../core/parts.js";
import { html, useKept } from "../core/view.js";
import { tally, tallyOfTags } from "./tally.js";

const RECALLS = [0.25, 0.5, 0.75, 0.9, 0.99];

const nearest = (points, distance) => points.reduce((best, point) => (distance(point) < distance(best) ? point : best));

// What the model's own rule gives, and the curve's point that is most like it.
function ownPoint(model, points, totals) {
  if (model.tags) {
    const threshold = model.threshold ?? (model.validation.log_loss == null ? 0 : 0.5);
    const point = nearest(points, (each) => Math.abs(each.threshold - threshold));
    return [point, point];
  }
  const { recall, precision, falseAlarms, others } = totals;
  const own = { threshold: model.threshold, recall, precision, false_positive_rate: falseAlarms / others };
  const distance = (each) =>
    Math.abs(each.recall - own.recall) + Math.abs(each.false_positive_rate - own.false_positive_rate);
  return [own, nearest(points, distance)];
}

const figuresOf = (point, { rows, others }) => ({
  recall: percent(point.recall),
  precision: percent(point.precision),
  missed: count(Math.round(rows * (1 - point.recall))),
  "false alarms": count(Math.round(others * point.false_positive_rate)),
});

function Examples({ points, totals }) {
  const some = new Set(RECALLS.map((recall) => points.find((point) => point.recall >= recall) ?? points.at(-1)));
  const header = ["Threshold", "Recall", "Precision", "Missed", "False alarms"];
  const rows = [...some].map((point) => [number(point.threshold, 4), ...Object.values(figuresOf(point, totals))]);
  return html`<${Table} label="Some thresholds" header=${header} rows=${rows} />`;
}

// Rounded down, so that the goal leads back to this threshold.
const goalFor = (share) => Number(share.toLocaleString("en", { maximumSignificantDigits: 4, roundingMode: "floor" }));

function Retrain({ model, point, again }) {
  if (!again) return html`<p class="faint">To train it again, you need its dataset, which is not on this server.</p>`;
  const guarantee = model.guarantee?.sets ? model.spec.guarantee : null;
  function button(kind) {
    const threshold = { [kind]: goalFor(point[kind]) };
    const train = () => again({ threshold, positive: model.positive, costs: null, guarantee });
    return html`<button key=${kind} onClick=${train}>Train again for this ${kind}</button>`;
  }
  const replaced = model.spec.costs ? "costs" : model.guarantee && !guarantee && "guarantee";
  return html`<div class="row">
    ${["recall", "precision"].filter((kind) => point[kind] > 0).map(button)}
    ${replaced && html`<span class="faint">That goal takes the place of its ${replaced}.</span>`}
  </div>`;
}

const f1 = ({ recall, precision }) => (recall ? (2 * recall * precision) / (recall + precision) : 0);

// `points` have falling thresholds. The child is a function of the chosen one.
// If it `suggests`, it starts at a balanced threshold, since the model's own may find nothing.
export function Thresholds({ model, points, again, suggests, children }) {
  const [chosen, choose] = useKept(`threshold of ${model.id}`, null);
  const totals = model.tags ? tallyOfTags(model.validation) : tally(model.validation, model.classes, model.positive);
  const [own, likeOwn] = ownPoint(model, points, totals);
  const rising = points.toReversed();
  const point = rising[chosen] ?? (suggests ? nearest(points, (each) => 1 - f1(each)) : own);
  const ownName = model.tags ? "Nearest to the model's own" : "The model's own";
  const start = suggests ? "Suggested, to balance recall and precision" : ownName;
  const shown = [chosen == null && start, point.threshold != null && number(point.threshold, 4)];
  const hint = shown.filter(Boolean).join(": ");
  const answer = model.tags ? "A tag is given" : `The answer is ${quoted(model.positive)}`;
  const [sought, given] = model.tags ? ["true tags", "given tags"] : [`${quoted(model.positive)} rows`, "such answers"];
  const note =
    `${answer} when its ${model.validation.log_loss == null ? "score" : "probability"} is above the threshold. ` +
    `Recall is the share of ${sought} that are found, and precision the share of ${given} that are right. ` +
    "Move the threshold to see what it would give on the held-out rows. The model stays as it is.";
  const spoken = `Recall ${percent(point.recall)}, precision ${percent(point.precision)}`;
  return html`<${Card} title="Choose a threshold" note=${note}>
    <div class="pair">
      <div>
        <${Field} label="Threshold" type="range" min="0" max=${rising.length - 1} aria-valuetext=${spoken} hint=${hint}
          value=${rising.indexOf(point === own ? likeOwn : point)}
          onInput=${({ target }) => choose(Number(target.value))} />
        <${Figures} values=${figuresOf(point, totals)} />
        <${Retrain} model=${model} point=${point} again=${again} />
      </div>
      <${Examples} points=${points} totals=${totals} />
    </div>
    ${children(point)}
  <//>`;
}
