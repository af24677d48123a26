// The one dataset that the tab tries the model on, and the column that parts it into subgroups.

import { found, useLoad } from "../core/api.js";
import { count } from "../core/format.js";
import { Field, Form } from "../core/forms.js";
import { Card, Loaded } from "../core/parts.js";
import { html, useKept, useRef, useState } from "../core/view.js";
import { DataChooser, useDataChoice } from "../datasets/chooser.js";

// `dataset` is the chosen one, or else that of training. There is none while a choice is being uploaded or looked up.
export function useExamined(model, training) {
  const choice = useDataChoice(`rows for ${model.id}`, model.id);
  const stored = useLoad(() => found("datasets", choice.id ? [choice.id] : []), [choice.id]);
  const [column, chooseColumn] = useKept(`subgroups for ${model.id}`, "");
  const chooser = useRef();
  const isChosen = Boolean(choice.id) || Object.keys(choice.files).length > 0;
  const dataset = isChosen ? stored.value?.find(({ id }) => id === choice.id) : training;
  const columns = dataset?.columns.filter(({ type }) => type !== "vector").map(({ name }) => name) ?? [];
  const by = columns.includes(column) ? column : "";
  return { choice, stored, chooser, isChosen, dataset, columns, by, chooseColumn };
}

function inUse(model, { choice, isChosen, dataset }) {
  if (!dataset && !isChosen) return "Its training dataset is not on this server, so choose one.";
  if (!dataset) return !choice.id && "Upload the file to use it.";
  const own = dataset.id === model.dataset_id && " These are its training rows. New rows make better evidence.";
  return html`In use: <b>${dataset.name}</b>, with ${count(dataset.rows)} rows.${own}`;
}

export function ExaminedDataset({ model, examined }) {
  const { choice, stored, chooser, isChosen } = examined;
  async function submit(_values, _button, again) {
    await choice.datasetId(again);
  }
  return html`<${Card} title="Data for these checks" note="Used for subgroups, the report and measured effects.">
    <div ref=${chooser}>
      <${Form} submit=${submit}>
        <${DataChooser} choice=${choice} />
        ${isChosen && !choice.id && html`<div class="row"><button class="main">Upload</button></div>`}
      <//>
    </div>
    <${Loaded} state=${stored}>${() => html`<p role="status">${inUse(model, examined)}</p>`}<//>
  <//>`;
}

export function ToChooser({ examined: { chooser, dataset } }) {
  return html`<button type="button" onClick=${() => chooser.current.querySelector("input").focus()}>
    ${dataset ? "Use another dataset" : "Choose a dataset"}
  </button>`;
}

export function SubgroupColumn({ examined: { columns, by, chooseColumn }, label, none }) {
  return html`<${Field} label=${label} name="by" choices=${[["", none], ...columns]} value=${by}
    onInput=${({ target }) => chooseColumn(target.value)} />`;
}

// Its children are costly to load, so they wait for a press, unless they are wanted `now`.
export function OnRequest({ now, button, label, children }) {
  const [isAsked, setAsked] = useState(now);
  if (isAsked) return children;
  return html`<button type="button" aria-label=${label} onClick=${() => setAsked(true)}>${button}</button>`;
}

// A form drops its outcome when a control in it changes. The controls of the outcome itself must not count.
export const Outcome = ({ children }) => html`<div onInput=${(event) => event.stopPropagation()}>${children}</div>`;
