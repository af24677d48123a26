// A logistic regression's odds ratios as a forest plot, or the way to a model that has them.

import { allPages, call, useLoad } from "../core/api.js";
import { count, number, range, score } from "../core/format.js";
import { Field } from "../core/forms.js";
import { Intervals } from "../core/intervals.js";
import { Card, Loaded, Prose, Some, Warnings } from "../core/parts.js";
import { html, useState } from "../core/view.js";
import { partName } from "./panels.js";

const WITHHELD = {
  separation: "the classes are separated, so it has no finite value",
  collinearity: "it is constant, or follows from other columns",
  one_group: "it rests on a single group of rows",
  overflow: "it is too large or too small for a number",
};

// What says which rows and columns are meant. All other settings belong to the old model, and might stand in the way.
const KEPT = ["dataset_id", "target", "use", "weight", "weight_counts", "positive", "reference", "missing", "calendar"];

const isText = ({ type }) => type === "text";

function plainRegression({ spec, inputs }) {
  const texts = inputs.filter(isText).map(({ name }) => name);
  return {
    ...Object.fromEntries(Object.entries(spec).map(([name, value]) => [name, KEPT.includes(name) ? value : null])),
    model: "linear",
    loss: "logistic",
    penalty: "none",
    ignore: [...(spec.ignore ?? []), ...texts],
    use: spec.use?.filter((name) => !texts.includes(name)),
    validation: spec.validation && { ...spec.validation, metric: null },
  };
}

// Why no model of this data can have any.
function obstacleOf({ tags, image_shape: shape, inputs }, dataset, limits) {
  const most = limits.max_odds_ratio_weights;
  if (tags) return "Odds ratios are for classes, not tags. To get them, make one tag a column of two classes.";
  if (shape) return "Odds ratios need columns of numbers or categories, and this model reads pictures.";
  if (inputs.length > 0 && inputs.every(isText)) {
    return "Odds ratios need columns of numbers or categories, and this model reads only text.";
  }
  if ((inputs.length || dataset?.width) >= most) return `Odds ratios need fewer than ${count(most)} columns.`;
}

function Offer({ model, again }) {
  const texts = model.inputs.some(isText) && " or text columns";
  const button = html`<div class="row">
    <button type="button" onClick=${() => again(plainRegression(model))}>Train a model with odds ratios</button>
    <span class="faint">You see its settings first.</span>
  </div>`;
  return html`<p>This model has none. They need a logistic regression without a penalty${texts}.</p>
    ${again ? button : html`<p>To get them, upload its data and train a logistic regression.</p>`}`;
}

export function OddsRatios({ model, dataset, limits, again }) {
  const { spec, inputs } = model;
  const obstacle = obstacleOf(model, dataset, limits);
  const isPlain =
    spec.model === "linear" && spec.loss === "logistic" && spec.penalty === "none" && !inputs.some(isText);
  let content = html`<${isPlain ? Ratios : Offer} model=${model} again=${again} />`;
  if (obstacle) content = html`<p>${obstacle}</p>`;
  return html`<${Card} title="Odds ratios">${content}<//>`;
}

function Ratios({ model }) {
  const state = useLoad(() => allPages(`models/${model.id}/odds_ratios`, { read: call }), [model.id]);
  if (state.error?.code === "no_odds_ratios") {
    return html`<p>This model has none. <${Prose} text=${state.error.message} /></p>`;
  }
  return html`<${Loaded} state=${state}>${(reply) => html`<${Forest} reply=${reply} />`}<//>`;
}

// All three get the same decimals, and enough of them: for one unit of an income, the ratio may be 1.00002.
function figures({ odds_ratio: estimate, interval: [low, high] }) {
  const decimals = Math.min(Math.max(2, 1 - Math.floor(Math.log10(estimate - low))), 12);
  const show = (value) => (value < 0.01 || value >= 1000 ? number(value) : value.toFixed(decimals));
  return html`<b>${show(estimate)}</b> (${range([low, high], show)})`;
}

function against({ part, level, reference }) {
  if (reference !== null) return `against ${reference}`;
  if (level !== null) return "against the column's mean";
  return part === "days" ? "for one day later" : "for one unit more";
}

function rowOf(item) {
  const { column, part, level, odds_ratio: estimate, interval, p_value: p, withheld } = item;
  return {
    name: partName(column, part) + (level === null ? "" : `: ${level}`),
    note: against(item),
    estimate,
    interval,
    text: withheld ? html`Withheld<small>${WITHHELD[withheld]}</small>` : figures(item),
    cells: [withheld ? "–" : pValue(p)],
  };
}

const pValue = (p) => (p < 0.001 ? "<0.001" : score(p));

function method({ cases, standard_errors: kind, clusters, group }) {
  const rows = `From ${count(cases)} training rows, with Wald intervals`;
  if (kind === "model") return `${rows}.`;
  if (kind === "sandwich") return `${rows} and robust errors, since the rows have weights.`;
  return `${rows} and errors clustered by ${count(clusters)} ${group ? `values of ${group}` : "sets of copies"}.`;
}

function Forest({ reply }) {
  const [chosen, choose] = useState(0);
  const classes = [...new Set(reply.items.map((item) => item.class))];
  const rows = reply.items.filter((item) => item.class === classes[chosen]).map(rowOf);
  if (rows.length === 0) return html`<p>The model has no column that varies, so there is no ratio.</p>`;
  return html`
    ${
      classes.length > 1 &&
      html`<div class="row"><${Field} label="Odds of the class" value=${chosen}
        choices=${[...classes.map(String).entries()]} onInput=${({ target }) => choose(Number(target.value))} /></div>`
    }
    <p>Each ratio multiplies the odds of <b>${String(classes[chosen])}</b> against <b>${String(reply.against)}</b>,
      with the other columns held fixed. If its interval includes 1, the effect could go either way.</p>
    <p class="faint">${method(reply)}</p>
    <${Warnings} list=${reply.warnings} />
    <${Some} items=${rows} size=${20} noun="odds ratios">${(some) => html`
      <${Intervals} log label="Odds ratios" header=${["Column", "Odds ratio (95% interval)", "p-value"]}
        caption="At the dashed line, the odds do not change" reference=${1} rows=${some} />`}
    <//>`;
}
