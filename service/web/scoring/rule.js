// How a model gets from a row's figures to its answer, where that is not simply the likeliest class.

import { count, number, percent, quoted } from "../core/format.js";
import { html } from "../core/view.js";
import { aimOf } from "../models/asked_for.js";

const MOST_COSTS = 6;

// A figure and its limit, with more digits if they would look the same.
function apart(figure, limit, noun) {
  const isShare = noun === "probability";
  const brief = [figure, limit].map((each) => (isShare ? percent(each) : number(each)));
  if (brief[0] !== brief[1]) return brief;
  return [figure, limit].map((each) => (isShare ? `${number(100 * each, 10)}%` : number(each, 10)));
}

function Threshold({ model, label, ranked, noun }) {
  const { positive, threshold } = model;
  const aim = aimOf(model);
  const [own, limit] = apart(ranked.find((each) => each.label === positive).figure, threshold, noun);
  return html`<p>
    ${label !== ranked[0].label && html`<b>${quoted(ranked[0].label)} is likelier, but a threshold decides. </b>`}
    The answer is ${quoted(positive)} when its ${noun} is above the threshold of <b>${limit}</b>, and here it is
    ${" "}${own}. ${aim && `The model aims at ${aim}.`}
  </p>`;
}

function Costs({ model, label, ranked }) {
  const costs = Object.entries(model.spec.costs).flatMap(([truth, byAnswer]) =>
    Object.entries(byAnswer).map(([answer, cost]) => `Answering ${quoted(answer)} for ${quoted(truth)} costs ${cost}.`),
  );
  const more = costs.length > MOST_COSTS && `${count(costs.length - MOST_COSTS)} more costs are set. `;
  return html`<p>
    ${label !== ranked[0].label && html`<b>${quoted(ranked[0].label)} is likelier, but costs decide. </b>`}
    The model gives the answer with the least expected cost. ${costs.slice(0, MOST_COSTS).join(" ")} ${more}
    Any other mistake costs 1.
  </p>`;
}

function Sureness({ model: { guarantee }, ranked: [best], noun }) {
  const [own, limit] = apart(best.figure, guarantee.cutoff, noun);
  return html`<p>The model answers only when the likeliest class has a ${noun} of at least <b>${limit}</b>.
    ${" "}Here ${quoted(best.label)} has ${own}.</p>`;
}

function ClassSet({ model: { guarantee }, set, noun, show }) {
  return html`<p>
    <b>${set.length > 0 ? `Its set of plausible classes: ${set.join(", ")}.` : "Its set of classes is empty."}</b>
    ${guarantee.cutoff !== null && ` A class is in the set if its ${noun} is at least ${show(guarantee.cutoff)}.`}
  </p>`;
}

function TagThreshold({ model, noun, show }) {
  const limit = model.threshold ?? (noun === "probability" ? 0.5 : 0);
  return html`<p>A tag is given when its ${noun} is above the threshold of <b>${show(limit)}</b>.</p>`;
}

// `ranked` has the best classes, each as a `label` and a `figure`. `noun` says what the figures are.
export function Rule(props) {
  const { model, set } = props;
  const { guarantee } = model;
  if (model.tags) return html`<${TagThreshold} ...${props} />`;
  return html`
    ${model.threshold !== null && html`<${Threshold} ...${props} />`}
    ${model.spec.costs && html`<${Costs} ...${props} />`}
    ${guarantee?.error_rate && guarantee.cutoff !== null && html`<${Sureness} ...${props} />`}
    ${set && html`<${ClassSet} ...${props} />`}
    ${guarantee && html`<p class="faint">${guarantee.statement}</p>`}`;
}
