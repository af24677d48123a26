// A logistic regression's odds ratios as a forest plot, or the way to a model that has them.

import { useLoad } from "../core/api.js";
import { count, number } from "../core/format.js";
import { Field } from "../core/forms.js";
import { Intervals } from "../core/intervals.js";
import { Card, Loaded, Prose, Some, Warnings } from "../core/parts.js";
import { html, useState } from "../core/view.js";
import { joinedPages } from "./pages.js";
import { partName } from "./panels.js";

const MOST_WEIGHTS = 2000;
const WITHHELD = {
  separation: "the classes are separated, so it has no finite value",
  collinearity: "it is constant, or follows from other columns",
  one_group: "it rests on a single group of rows",
  overflow: "it is too large or too small for a number",
};

// What says which rows and columns are meant. All other settings belong to the old model, and might stand in the way.
const KEPT = ["dataset_id", "target", "use", "weight", "weight_counts", "positive", "reference", "missing", "calendar"];

function plainRegression({ spec, inputs }) {
  const texts = inputs.filter(({ type }) => type === "text").map(({ name }) => name);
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
function dataObstacle({ tags, image_shape: shape, inputs }, dataset) {
  if (tags) return "Odds ratios are for classes, and not for tags. Make one tag a column of two classes to get them.";
  if (shape) return "Odds ratios are for columns that have a unit or levels, and this model reads pictures.";
  if (inputs.length > 0 && inputs.every(({ type }) => type === "text")) {
    return "Odds ratios are for columns that have a unit or levels, and this model reads only text.";
  }
  if ((inputs.length || dataset?.width) > MOST_WEIGHTS) {
    return `Odds ratios are worked out for up to ${count(MOST_WEIGHTS)} weights, and this model has more columns.`;
  }
}

function modelObstacle({ spec, inputs, tags }, { abilities }) {
  if (tags || !abilities.includes("coefficients") || spec.loss !== "logistic") {
    return "This model has none, since it is no logistic regression.";
  }
  if (spec.penalty !== "none") {
    return "This model has none. Its penalty shrinks the weights, so their intervals and p-values would be false.";
  }
  if (inputs.some(({ type }) => type === "text")) return "This model has none, since a text has no unit or levels.";
}

function Offer({ model, dataset, again, children }) {
  const obstacle = dataObstacle(model, dataset);
  if (obstacle) return html`<p>${obstacle}</p>`;
  const texts = model.inputs.some(({ type }) => type === "text") && ", and without the texts";
  const button = html`<div class="row">
    <button type="button" onClick=${() => again(plainRegression(model))}>Train a model with odds ratios</button>
    <span class="faint">A logistic regression without a penalty${texts}. You see its settings first.</span>
  </div>`;
  return html`<p>${children}</p>
    ${again ? button : html`<p>To get them, upload its data and train a logistic regression without a penalty.</p>`}`;
}

export function OddsRatios({ model, family, dataset, again }) {
  const obstacle = modelObstacle(model, family);
  return html`<${Card} title="Odds ratios">
    <${obstacle ? Offer : Ratios} model=${model} dataset=${dataset} again=${again}>${obstacle}<//>
  <//>`;
}

function Ratios({ model, dataset, again }) {
  const state = useLoad(() => joinedPages(`models/${model.id}/odds_ratios`), [model.id]);
  if (state.error?.code === "no_odds_ratios") {
    return html`<${Offer} model=${model} dataset=${dataset} again=${again}>
      <${Prose} text=${state.error.message} />
    <//>`;
  }
  return html`<${Loaded} state=${state}>${(reply) => html`<${Forest} reply=${reply} />`}<//>`;
}

// For one unit of an income, the ratio may be 1.00002. Three digits would make that 1.
function ratio(value) {
  const zeros = -Math.floor(Math.log10(Math.abs(value - 1)));
  return number(value, Math.min(Math.max(3, zeros + 2), 12));
}

function against({ part, level, reference }) {
  if (reference !== null) return `against ${reference}`;
  if (level !== null || part === "(missing)") return "against the column's mean";
  return part === "days" ? "for one day later" : "for one unit more";
}

function rowOf(item) {
  const { column, part, level, odds_ratio: estimate, interval, p_value: p, withheld } = item;
  return {
    name: partName(column, part) + (level === null ? "" : `: ${level}`),
    note: against(item),
    estimate,
    interval,
    text: withheld && html`Withheld<small>${WITHHELD[withheld]}</small>`,
    cells: [withheld ? "–" : pValue(p)],
  };
}

const pValue = (p) => (p < 0.001 ? "< 0.001" : number(p));

function method({ cases, standard_errors: kind, clusters, group }) {
  const rows = `From ${count(cases)} training rows, with Wald's intervals`;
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
    <p>What the odds of <b>${String(classes[chosen])}</b> against <b>${String(reply.against)}</b> are multiplied by,
      while the other columns stay the same. An interval that holds 1 leaves the direction open.</p>
    <p class="faint">${method(reply)}</p>
    <${Warnings} list=${reply.warnings} />
    <${Some} items=${rows} size=${20} noun="odds ratios">${(some) => html`
      <${Intervals} log label="Odds ratios" header=${["Column", "Odds ratio (95% interval)", "p-value"]}
        caption="At the dashed line, the odds do not change" reference=${1} show=${ratio} rows=${some} />`}
    <//>`;
}
