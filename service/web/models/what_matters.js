// The columns or features that a model leans on most, or why that cannot be said.

import { call, useLoad } from "../core/api.js";
import { count, number, percent, quoted } from "../core/format.js";
import { Bars, Card, Loaded } from "../core/parts.js";
import { html, useState } from "../core/view.js";
import { nameOf } from "../scoring/reasons.js";

const SHOWN = 10;
const MOST_UNASKED = 60; // columns. Shuffling more would keep the server busy each time that the page is opened

function byWeights(model) {
  const { positive } = model;
  const side = (item) => ` → ${item.class}${item.against == null ? "" : ` against ${item.against}`}`;
  const sign = `A positive one favours ${positive == null ? "the answer after the arrow" : quoted(positive)}.`;
  return {
    route: `coefficients?limit=${SHOWN}`,
    note: `The largest weights, with the features scaled. ${sign}`,
    figure: "Weight",
    entry: (item) => [nameOf(model, item) + (positive == null ? side(item) : ""), item.scaled_weight],
  };
}

const byShares = (model, abilities) => ({
  route: `importances?limit=${SHOWN}`,
  note: abilities.includes("effects") ? "Shares of how much the score varies." : "Shares of what the splits gained.",
  figure: "Share",
  show: percent,
  entry: (item) => [nameOf(model, item), item.importance],
});

const byShuffling = (model, dataset) => ({
  route: "importances",
  json: { dataset_id: dataset.id, repeats: 1 },
  note: "How much worse it does on its training rows when a column is shuffled. A column that it memorised counts too.",
  figure: "Harm",
  entry: (item) => [nameOf(model, item), item.importance],
});

function Ranking({ model, ranking: { route, json, note, figure, show = number, entry } }) {
  const state = useLoad(() => call(`models/${model.id}/${route}`, { json }), [model.id]);
  const bars = ({ items }) =>
    items.length
      ? html`<${Bars} header=${["Feature", figure]} show=${show} entries=${items.slice(0, SHOWN).map(entry)} />`
      : html`<p>Nothing does: it uses no column, and gives every row the same answer.</p>`;
  return html`<p class="faint">${note}${!model.inputs.length && " Columns are counted from 0."}</p>
    <${Loaded} state=${state}>${bars}<//>`;
}

// The features of an encoder stand for nothing that could be named, so only whole columns can be ranked.
function Columns({ model, family: { abilities }, dataset }) {
  const [isAsked, setAsked] = useState(false);
  const ranked = (ranking) => html`<${Ranking} model=${model} ranking=${ranking} />`;
  if (!model.encoder && abilities.includes("coefficients")) return ranked(byWeights(model));
  if (!model.encoder && abilities.includes("importances")) return ranked(byShares(model, abilities));
  const cause = "This model's columns can only be ranked by shuffling them in labelled rows.";
  if (!dataset) return html`<p>${cause} Its training rows are not on this server.</p>`;
  const columns = model.inputs.length || dataset.width;
  if (isAsked || (columns <= MOST_UNASKED && !model.encoder)) return ranked(byShuffling(model, dataset));
  return html`<p>${cause} With ${model.encoder ? "an encoder" : `${count(columns)} columns`}, that can take minutes.</p>
    <button onClick=${() => setAsked(true)}>Rank the columns</button>`;
}

// Why there are no columns to rank, if there are none.
function wholeInput({ encoder, image_shape: shape, inputs }, { abilities }) {
  if (shape) return "It reads pictures, in which no single pixel says much.";
  const hasOwnRanking = !encoder && (abilities.includes("coefficients") || abilities.includes("importances"));
  return inputs.length === 1 && !hasOwnRanking && `It reads only the column ${quoted(inputs[0].name)}.`;
}

export function WhatMatters(props) {
  const { model, family } = props;
  const cause = wholeInput(model, family);
  if (cause) {
    return html`<${Card} title="What matters">
      <p>${cause} So there is nothing to rank.</p>
      <p><a href="#/models/${model.id}/try">Try it</a> with a part changed, to see what its answer rests on.</p>
    <//>`;
  }
  return html`<${Card} title="What matters">
    <${Columns} ...${props} />
    <p><a href="#/models/${model.id}/data">Measure what matters on new data</a></p>
  <//>`;
}
