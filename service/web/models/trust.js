// How far a model's figures can be trusted: how rows were held out, what was left out, and what is guaranteed.

import { asked, count, counted, number, percent, quoted } from "../core/format.js";
import { Fold } from "../core/forms.js";
import { Card, Figures, Prose, Some } from "../core/parts.js";
import { html } from "../core/view.js";

const SPLITS = {
  rows: () => "At random.",
  copies: () => "Copies together.",
  group: (column) => (column == null ? "By group." : `By groups of ${quoted(column)}.`),
  time: (column) => (column == null ? "In the file's order." : `In time, by ${quoted(column)}.`),
  dataset: () => "Another dataset.",
};

// The server ends with the shuffled figure, which is shown apart.
const reasonOf = ({ reason }) =>
  reason.replace(/ A plain shuffle would have claimed about [\d.]+% of errors, going by a quick model\.$/, "");

function howMany({ spec, validation, split }) {
  const { folds, fraction } = spec.validation ?? {};
  const judged = `${count(validation.rows)} rows were judged`;
  if (split.by === "dataset") {
    return html`${judged}, from <a href="#/datasets/${spec.validation.dataset_id}">that dataset</a>.`;
  }
  if (folds) return `${judged}, each by a model that was trained without it.`;
  if (fraction) return `About ${asked(fraction)} were held out: ${judged} by a model that was trained without them.`;
  return `${judged}, each by a model, or by trees, that had not seen it.`;
}

function Split({ model, again }) {
  const { split, validation } = model;
  if (!validation) {
    const holdOut = () =>
      again({ validation: { ...model.spec.validation, folds: 5, fraction: null, dataset_id: null } });
    const wasCutShort = model.warnings.some(({ code }) => code === "validation_cut_short");
    return html`<p>${wasCutShort ? "Time ran out before any could be judged." : "None were."}</p>
      ${again && html`<button onClick=${holdOut}>Train again with held-out rows</button>`}`;
  }
  if (!split) return html`<p>It was trained by an earlier release, which did not record how.</p>`;
  const shuffled = split.shuffled_error_rate;
  return html`<p><b>${SPLITS[split.by](split.column)}</b> <${Prose} text=${reasonOf(split)} /> ${howMany(model)}</p>
    ${
      shuffled != null &&
      html`<p>
        A plain shuffle would have claimed an error of about <b>${percent(shuffled)}</b>, going by a quick model.
        ${" "}Held out in this way, it is <b>${percent(validation.error_rate)}</b>.
      </p>`
    }`;
}

// A reason's first sentence is the cause. The others tell a program how to undo it.
const causeOf = (reason) => reason.split(/(?<=\.) /)[0];

function leftOutOf({ left_out: found, spec, inputs }) {
  const read = new Set(inputs.map(({ name }) => name));
  const { group, time } = spec.validation ?? {};
  const causes = new Map([
    [group, "It says which rows belong together."],
    [time, "It puts the rows in order of time."],
    [spec.weight, "It holds the rows' weights."],
    ...found.map(({ column, reason }) => [column, causeOf(reason)]),
    ...(spec.ignore ?? []).map((column) => [column, "You left it out."]),
  ]);
  return [...causes].filter(([name]) => name != null && !read.has(name)).map(([name, cause]) => ({ name, cause }));
}

function LeftOut({ model, again }) {
  const columns = leftOutOf(model);
  if (!columns.length) return html`<p>None.</p>`;
  const line = ({ name, cause }) => html`<li key=${name}><b>${name}</b>: ${cause}</li>`;
  const found = model.left_out.map(({ column }) => column);
  const keep = () => again({ use: [...(model.spec.use ?? []), ...found] });
  const way = html`<${Fold} title="Keep what riskmin left out">
    <p>A model that reads identifiers learns its own file by heart. Keep only what describes a new row too.</p>
    <button onClick=${keep}>Train again with ${found.length === 1 ? quoted(found[0]) : `those ${found.length}`}</button>
  <//>`;
  const list = (some) => html`<ul class="left-out">${some.map(line)}</ul>`;
  return html`<${Some} items=${columns} size=${8} noun="left-out columns">${list}<//>
    ${again && found.length > 0 && way}`;
}

export const HeldOut = ({ model, again }) => html`<${Card} title="How rows were held out">
  <${Split} model=${model} again=${again} />
  ${model.inputs.length > 0 && html`<h3>Columns left out</h3><${LeftOut} model=${model} again=${again} />`}
<//>`;

function NewRows({ model: { guarantee, validation } }) {
  if (!guarantee) {
    const estimates = validation ? " The figures on this page are estimates." : "";
    return html`<p>Nothing.${estimates} For a promise about new rows, train with a guarantee.</p>`;
  }
  return html`<p><b>${guarantee.statement}</b></p>
    <p>It assumes: ${guarantee.assumes}</p>
    <p>
      It rests on ${counted(guarantee.rows, "independent case")}, set aside before training.
      ${" "}Training again until a guarantee passes voids it.
    </p>`;
}

// Both figures are rounded away from the claim, so that they stay true.
function Fit({ model }) {
  const { objective, duality_gap: gap, epsilon_reached: reached } = model.metrics;
  if (gap == null) {
    return html`<p>Nothing. Only a convex fit with a penalty can be proved to be the best of its kind.</p>`;
  }
  const upwards = { style: "percent", maximumSignificantDigits: 2, roundingMode: "ceil" };
  const downwards = { maximumSignificantDigits: 7, roundingMode: "floor", useGrouping: false };
  const share = Math.max(reached, 1e-8).toLocaleString("en", upwards);
  const least = Number((objective - gap).toLocaleString("en", downwards));
  const check = model.imported_from
    ? "Its certificate stays on the server that trained it."
    : html`Anyone can check that from <a href="#/models/${model.id}/deploy">its certificate</a>.`;
  return html`
    <p>
      With the same settings, no model can fit the training rows more than <b>${share}</b> better, by the objective
      ${" "}that training minimises. ${check} It says nothing of new rows.
    </p>
    <${Figures} values=${{ objective: number(objective, 7), "proved lower bound": number(least, 7) }} />`;
}

export const Guaranteed = ({ model }) => html`<${Card} title="What is guaranteed">
  ${model.imported_from && html`<p class="faint">As its bundle claims.</p>`}
  <h3>About new rows</h3><${NewRows} model=${model} />
  <h3>About the fit</h3><${Fit} model=${model} />
<//>`;
