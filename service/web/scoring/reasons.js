// What made one row's score high or low.

import { call, useLoad } from "../core/api.js";
import { featureName } from "../core/format.js";
import { Bars, Loaded, Picture, paintPixels } from "../core/parts.js";
import { html, useState } from "../core/view.js";

const BLUE = [31, 95, 191];
const ORANGE = [200, 87, 10];

// Null for a model that can give them.
export function whyNoReasons(model) {
  if (model.spec.multiclass === "ovo" && model.classes.length > 2 && !model.tags) {
    return "A model with a score for each pair of classes cannot say why.";
  }
  return model.encoder && model.image_shape ? "A model that reads pictures through an encoder cannot say why." : null;
}

export function Reasons({ model, family, request }) {
  const isQuick = family.abilities.includes("explain") || !model.image_shape; // an estimate for pixels takes long
  const [isAsked, ask] = useState(isQuick);
  if (whyNoReasons(model)) return html`<p class="faint">${whyNoReasons(model)}</p>`;
  if (!isAsked) return html`<button type="button" onClick=${() => ask(true)}>Show why</button>`;
  return html`<${Explanation} shape=${model.image_shape} request=${request} />`;
}

function Explanation({ shape, request }) {
  const state = useLoad(() => call("predict", { json: { ...request, explain: shape ? 1000 : 8 } }), [request]);
  return html`<${Loaded} state=${state}>${({ explanations: [why] }) => html`
    <${shape ? Pixels : Terms} shape=${shape} why=${why} />
    <p class="faint">Blue speaks for “${String(why.class)}”, and orange against, compared with the average training
      ${" "}row.</p>`}
  <//>`;
}

function Terms({ why: { contributions, remainder } }) {
  const entries = contributions.map((each) => [featureName(each), each.contribution]);
  if (Math.abs(remainder) > 1e-6) entries.push([html`<i>All others</i>`, remainder]);
  return html`<${Bars} header=${["Feature", "Contribution"]} entries=${entries} />`;
}

function Pixels({ shape, why }) {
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
