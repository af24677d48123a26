// Matching a file's labels to a model's classes, where they are spelt otherwise.

import { call } from "../core/api.js";
import { Field, Group } from "../core/forms.js";
import { Some } from "../core/parts.js";
import { html, kept, useStore } from "../core/view.js";
import { nameFields } from "../core/wording.js";

const TITLE = "Match for each label";
nameFields({ label_map: TITLE });

const UNKNOWN = ["unknown_tags", "unknown_labels"]; // the warnings of a request that went on without some labels

// `send(datasetId, request)` gives what `request(labelMap)` gives. If the model lacks some of the dataset's labels,
// LabelMatch then asks for them, and the next `send` has the user's answers.
export function useLabelMatch(model) {
  const matches = kept(`labels for ${model.id}`, { pairs: [] }); // each pair is a label, and its class or null
  const pairsOf = (datasetId) => (matches.get().datasetId === datasetId ? matches.get().pairs : []);

  async function ask(datasetId) {
    if (pairsOf(datasetId).length > 0) return;
    const { items } = await call(`models/${model.id}/unknown_labels`, { json: { dataset_id: datasetId } });
    matches.set({ datasetId, pairs: items.map(({ label, likely }) => [label, likely]) });
  }

  async function send(datasetId, request) {
    const chosen = pairsOf(datasetId).filter(([, match]) => match !== null);
    try {
      const reply = await request(chosen.length > 0 ? Object.fromEntries(chosen) : undefined);
      // The reply shows what was left unmatched, so it stands even if the controls cannot be had.
      if (reply.warnings?.some(({ code }) => UNKNOWN.includes(code))) await ask(datasetId).catch(() => {});
      return reply;
    } catch (error) {
      error.message = error.message.replace(/^target: /, "This needs the true labels, but ");
      if (error.code !== "unknown_label") throw error;
      await ask(datasetId);
      if (pairsOf(datasetId).length === 0) throw error;
      throw new Error("label_map: the model has no class of these names. Say which each means, and try again.");
    }
  }

  return { model, matches, send };
}

// It belongs inside the Form, and shows nothing until there is something to match.
export function LabelMatch({ match: { model, matches }, datasetId }) {
  const state = useStore(matches);
  if (state.datasetId !== datasetId || state.pairs.length === 0) return null;
  const noun = model.tags ? "tag" : "class";
  const choices = [[-1, `no ${noun}`], ...model.classes.map((label, at) => [at, String(label)])];
  function control(pair) {
    const [label, match] = pair;
    function choose({ target }) {
      const chosen = [label, model.classes[target.value] ?? null];
      matches.set({ datasetId, pairs: state.pairs.with(state.pairs.indexOf(pair), chosen) });
    }
    return html`<${Field} key=${label} label="“${label}” means" choices=${choices}
      value=${model.classes.indexOf(match)} onInput=${choose} />`;
  }
  const hint = "The model does not know these labels. After a change here, press the button again.";
  return html`<${Group} name="label_map" label=${TITLE} hint=${hint}>
    <${Some} items=${state.pairs} size=${20} noun="labels" nameOf=${([label]) => label}>
      ${(some) => html`<div class="fields">${some.map(control)}</div>`}
    <//>
  <//>`;
}
