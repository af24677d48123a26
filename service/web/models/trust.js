// How far a model's figures can be trusted: how rows were held out, what was left out, and what is guaranteed.

import { asked, count, counted, number, quoted } from "../core/format.js";
import { Card, Figures, Prose, Some } from "../core/parts.js";
import { html } from "../core/view.js";

function HowMany({ model: { spec, validation } }) {
  const { folds, fraction, dataset_id: other } = spec.validation ?? {};
  const rows = `${count(validation.rows)} rows`;
  if (other) return html`It was judged on ${rows} of <a href="#/datasets/${other}">another dataset</a>.`;
  if (fraction) return `About ${asked(fraction)} were held out: ${rows}, judged by a model trained without them.`;
  return `Each of ${rows} was judged by ${folds ? "a model" : "a model, or by trees,"} trained without it.`;
}

// An earlier release stored no `split`.
function reasonOf({ split, spec }) {
  if (split) return split.reason;
  const { group, time } = spec.validation ?? {};
  const asAsked = [
    group && `Rows with the same ${quoted(group)} were held out together.`,
    time && `The latest by ${quoted(time)} were held out.`,
  ];
  const unchecked = "An earlier release trained it, and did not look for copies, groups or an order in time.";
  return asAsked.filter(Boolean).join(" ") || `${unchecked} Any of those would flatter its figures.`;
}

function Split({ model }) {
  if (!model.validation) {
    const wasCutShort = model.warnings.some(({ code }) => code === "validation_cut_short");
    return html`<p>${wasCutShort ? "Time ran out before any could be judged." : "No rows were held out."}</p>`;
  }
  return html`
    ${!model.spec.validation?.dataset_id && html`<p><${Prose} text=${reasonOf(model)} /></p>`}
    <p><${HowMany} model=${model} /></p>`;
}

function leftOutOf({ left_out: found, spec, inputs }) {
  const read = new Set(inputs.map(({ name }) => name));
  const { group, time } = spec.validation ?? {};
  const causes = new Map([
    [group, "It says which rows belong together."],
    [time, "It puts the rows in order of time."],
    [spec.weight, "It holds the rows' weights."],
    ...found.map(({ column, reason }) => [column, reason]),
    ...(spec.ignore ?? []).map((column) => [column, "You left it out."]),
  ]);
  return [...causes].filter(([name]) => name != null && !read.has(name)).map(([name, cause]) => ({ name, cause }));
}

function LeftOut({ model, again }) {
  const columns = leftOutOf(model);
  if (!columns.length) return html`<p>None.</p>`;
  const line = ({ name, cause }) => html`<li key=${name}><b>${name}</b>: <${Prose} text=${cause} /></li>`;
  const list = (some) => html`<ul class="left-out">${some.map(line)}</ul>`;
  return html`<${Some} items=${columns} size=${8} noun="left-out columns">${list}<//>
    ${again && html`<small>Columns are chosen under “Train again with changes”.</small>`}`;
}

export const HeldOut = ({ model, again }) => html`<${Card} title="How rows were held out">
  <${Split} model=${model} />
  ${model.inputs.length > 0 && html`<h3>Columns left out</h3><${LeftOut} model=${model} again=${again} />`}
<//>`;

function NewRows({ model: { guarantee, tags } }) {
  if (!guarantee) {
    return html`<p>It was trained without a guarantee, so figures for new rows are estimates.
      ${!tags && " For a promise, train it again with one."}</p>`;
  }
  return html`<p><b>${guarantee.statement}</b></p>
    <p>It assumes: ${guarantee.assumes}</p>
    <p>
      It rests on ${counted(guarantee.rows, "independent case")}, set aside before training.
      ${" "}It would not hold if you had tried settings until one passed.
    </p>`;
}

// Both figures are rounded away from the claim, so that they stay true.
function Fit({ model }) {
  const { objective, duality_gap: gap, epsilon_reached: reached } = model.metrics;
  if (gap == null) {
    return html`<p>There is no proof that training found the best possible fit, which says nothing against its answers.
      ${" "}Only linear, additive and kernel models can have such a proof.</p>`;
  }
  const upwards = { style: "percent", maximumSignificantDigits: 2, roundingMode: "ceil" };
  const downwards = { maximumSignificantDigits: 7, roundingMode: "floor", useGrouping: false };
  const share = Math.max(reached, 1e-8).toLocaleString("en", upwards);
  const least = Number((objective - gap).toLocaleString("en", downwards));
  const check = model.imported_from
    ? "Its certificate stays on the server that trained it."
    : html`Anyone can check that with <a href="#/models/${model.id}/deploy">its certificate</a>.`;
  return html`
    <p>With these settings, no model fits the training rows more than <b>${share}</b> better. ${check}</p>
    <${Figures} values=${{ objective: number(objective, 7), "proved lower bound": number(least, 7) }} />`;
}

export const Guaranteed = ({ model }) => html`<${Card} title="What is guaranteed">
  <h3>On new rows</h3><${NewRows} model=${model} />
  <h3>On the training rows</h3><${Fit} model=${model} />
<//>`;
