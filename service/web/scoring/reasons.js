// What made one row's score high or low.

import { call, useLoad } from "../core/api.js";
import { featureName, quoted } from "../core/format.js";
import { Bars, Loaded, Picture, paintPixels } from "../core/parts.js";
import { html, useState } from "../core/view.js";

const BLUE = [31, 95, 191];
const ORANGE = [200, 87, 10];

// A matrix's columns have only numbers.
export const nameOf = ({ inputs }, item) => (inputs.length ? featureName(item) : `column ${item.column}`);

export const scoresPairs = ({ spec, classes, tags }) => spec.multiclass === "ovo" && classes.length > 2 && !tags;

// Null for a model that can give them.
export function whyNoReasons(model) {
  if (scoresPairs(model)) return "A model with a score for each pair of classes cannot say why.";
  return model.encoder && model.image_shape ? "A model that reads pictures through an encoder cannot say why." : null;
}

export function Reasons({ model, family, request }) {
  const isQuick = family.abilities.includes("explain") || !model.image_shape; // an estimate for pixels takes long
  const [isAsked, ask] = useState(isQuick);
  if (whyNoReasons(model)) return html`<p class="faint">${whyNoReasons(model)}</p>`;
  if (!isAsked) return html`<button type="button" onClick=${() => ask(true)}>Show why</button>`;
  return html`<${Explanation} model=${model} request=${request} />`;
}

function Explanation({ model, request }) {
  const shape = model.image_shape;
  const state = useLoad(() => call("predict", { json: { ...request, explain: shape ? 1000 : 8 } }), [request]);
  return html`<${Loaded} state=${state}>${({ explanations: [why] }) => html`
    <${shape ? Pixels : Terms} model=${model} why=${why} />
    <p class="faint">Compared with an average row, blue counts for ${quoted(why.class)} and orange against.</p>`}
  <//>`;
}

// Beside a text's words, the entry without one is for the words that it lacks.
function Terms({ model, why: { contributions, remainder } }) {
  const worded = new Set(contributions.filter(({ level }) => level != null).map(({ column }) => column));
  const isText = (column) => model.inputs.some(({ name, type }) => name === column && type === "text");
  const isAbsent = ({ column, level }) => level == null && worded.has(column) && isText(column);
  const name = (each) => (isAbsent(each) ? html`${each.column}: <i>words it lacks</i>` : nameOf(model, each));
  const all = [...contributions.map((each) => [name(each), each.contribution]), [html`<i>All others</i>`, remainder]];
  const entries = all.filter(([, contribution]) => Math.abs(contribution) > 1e-6);
  return html`<${Bars} header=${["Feature", "Contribution"]} entries=${entries} />`;
}

function Pixels({ model: { image_shape: shape }, why }) {
  function paint(canvas) {
    const byPixel = new Float64Array(shape[0] * shape[1]);
    for (const { column, contribution } of why.contributions) {
      byPixel[Math.floor(column / (shape[2] ?? 1))] += contribution;
    }
    const largest = byPixel.reduce((most, each) => Math.max(most, Math.abs(each)), 0) || 1;
    const tint = (value) => (value > 0 ? BLUE : ORANGE).map((full) => 255 - ((255 - full) * Math.abs(value)) / largest);
    paintPixels(canvas, shape, (at) => tint(byPixel[at]));
  }
  return html`<${Picture} label="The pixels that counted most" paint=${paint} inputs=${[why]} />`;
}
