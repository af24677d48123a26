// One prediction, and the reasons for it.

import { call, useLoad } from "../core/api.js";
import { featureName, number, percent } from "../core/format.js";
import { Bars, Loaded, Picture, paintPixels, Warnings } from "../core/parts.js";
import { html, useLayoutEffect, useRef, useState } from "../core/view.js";

export function Answer({
  model,
  family,
  request,
  prediction: {
    predictions: [label],
    probabilities,
    sets,
    top: [best],
    warnings,
  },
}) {
  const [isAsked, ask] = useState(family.abilities.includes("explain") || !model.image_shape); // an estimate for pixels takes long
  const element = useRef();
  useLayoutEffect(() => void element.current.scrollIntoView({ block: "nearest" }), []);
  const isInPairs = model.spec.multiclass === "ovo" && model.classes.length > 2;
  const silent = isInPairs
    ? "A model with a score for each pair of classes"
    : model.encoder && model.image_shape && "A model that reads pictures through an encoder";
  const why = isAsked
    ? html`<${Why} model=${model} request=${request} />`
    : html`<button type="button" onClick=${() => ask(true)}>Show why</button>`;
  const sureness =
    probabilities &&
    !model.tags &&
    label !== null &&
    `, with probability ${percent(probabilities[0][model.classes.indexOf(label)])}`;
  return html`<div class="answer" ref=${element}>
    <h2>Prediction: ${model.tags ? label.join(", ") || "no tags" : String(label ?? "none, as the model is too unsure")}${sureness}</h2>
    ${sets && html`<p>Its set: ${sets[0].join(", ") || "empty"}.</p>`}
    <${Warnings} list=${warnings} />
    <div class="pair">
      <${Bars} header=${[model.tags ? "Tag" : "Class", probabilities ? "Probability" : "Score"]} show=${probabilities ? percent : number}
        entries=${best.map((each) => [String(each.class), each.probability ?? each.score])} />
      <div>${silent ? html`<p class="faint">${silent} cannot say why.</p>` : why}</div>
    </div>
  </div>`;
}

function Why({ model: { image_shape: shape }, request }) {
  const json = { ...request, explain: shape ? 1000 : 8 };
  return html`<${Loaded} state=${useLoad(() => call("predict", { json }), [request])}>${({
    explanations: [why],
  }) => html`
    <p class="faint">Why: blue speaks for ${String(why.class)}, and orange against, compared with the average training row.</p>
    ${
      shape
        ? html`<${Picture} label="The pixels that counted most" paint=${(canvas) => paintTerms(canvas, shape, why.contributions)} inputs=${[why]} />`
        : html`<${Bars} header=${["Feature", "Contribution"]} entries=${why.contributions.map((each) => [featureName(each), each.contribution])} />`
    }`}
  <//>`;
}

function paintTerms(canvas, shape, contributions) {
  const byPixel = new Float64Array(shape[0] * shape[1]);
  for (const { column, contribution } of contributions) byPixel[Math.floor(column / (shape[2] ?? 1))] += contribution;
  const largest = byPixel.reduce((most, each) => Math.max(most, Math.abs(each)), 0) || 1;
  paintPixels(canvas, shape, (at) =>
    (byPixel[at] > 0 ? [31, 95, 191] : [200, 87, 10]).map(
      (full) => 255 - ((255 - full) * Math.abs(byPixel[at])) / largest,
    ),
  );
}
