// The columns or features that a model leans on most.

import { call, useLoad } from "../core/api.js";
import { featureName } from "../core/format.js";
import { Bars, Card, Loaded } from "../core/parts.js";
import { html } from "../core/view.js";

const SHOWN = 10;
const MOST_SHUFFLED = 60; // columns. More would keep the server busy each time that the page is opened

// The best that this model can give, if anything.
function rankingOf({ positive, inputs }, { abilities }, dataset) {
  const side = (each) =>
    positive == null ? ` → ${each.class}${each.against == null ? "" : ` against ${each.against}`}` : "";
  const entry = (each) => [featureName(each), each.importance];
  if (abilities.includes("coefficients")) {
    const note = `The largest weights of the scaled features.${positive != null ? ` Above 0 speaks for ${positive}.` : ""}`;
    return {
      route: `coefficients?limit=${SHOWN}`,
      note,
      figure: "Weight",
      entry: (each) => [featureName(each) + side(each), each.scaled_weight],
    };
  }
  if (abilities.includes("importances")) {
    const note = `Each column's share of ${abilities.includes("effects") ? "how much the effects vary" : "what the trees' splits gained"}.`;
    return { route: `importances?limit=${SHOWN}`, note, figure: "Share", entry };
  }
  if (!dataset || !inputs.length || inputs.length > MOST_SHUFFLED) return null;
  const note =
    "How much worse it does on its training rows when a column is shuffled. A column that it has only memorised counts too.";
  return { route: "importances", json: { dataset_id: dataset.id, repeats: 1 }, note, figure: "Harm", entry };
}

export function WhatMatters({ model, family, dataset }) {
  const ranking = rankingOf(model, family, dataset);
  const state = useLoad(
    () => ranking && call(`models/${model.id}/${ranking.route}`, { json: ranking.json }),
    [model.id],
  );
  if (model.encoder && model.image_shape)
    return html`<${Card} title="What matters" note="It reads each picture as a whole, through the encoder ${model.encoder}." />`;
  return html`<${Card} title="What matters" note=${ranking?.note}>
    <${Loaded} state=${state}>${(page) => page && html`<${Bars} header=${["Feature", ranking.figure]} entries=${page.items.slice(0, SHOWN).map(ranking.entry)} />`}<//>
    <p><a href="#/models/${model.id}/data">Measure what each column is worth</a>, by shuffling it in new data.</p>
  <//>`;
}
