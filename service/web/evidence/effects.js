// What each column does to the score: read from the model if it is a sum of effects, and else measured on a dataset.

import { allPages, call, useLoad } from "../core/api.js";
import { count, numeric } from "../core/format.js";
import { Field, Form } from "../core/forms.js";
import { Card, Loaded, Warnings } from "../core/parts.js";
import { html, useKept } from "../core/view.js";
import { OnRequest, Outcome, ToChooser } from "./examined.js";
import { Panels } from "./panels.js";

const MOST_UNASKED = 1000; // columns times classes
const MOST_LOADED = 50_000; // effects times scores
const MOST_MEASURED = 30; // columns at once, since each has the model score its rows some 25 times
const NOT_CAUSES = "This does not prove cause and effect.";
const SEPARATED =
  "Some values separate the classes perfectly. Without a penalty their effects have no limit, so those sizes " +
  "mean nothing.";

const isText = ({ type }) => type === "text";
const canVary = ({ type }) => type !== "text" && type !== "vector";

export function Effects({ model, family, examined }) {
  const measured = html`<${Measured} model=${model} examined=${examined} />`;
  let content = measured;
  if (model.image_shape) {
    content = html`<p>This model reads pictures, which have no columns to draw a curve along.</p>`;
  } else if (family.abilities.includes("effects") && !model.inputs.some(isText)) {
    const isSmall = widthOf(model, examined) * model.classes.length <= MOST_UNASKED;
    content = html`<${OnRequest} now=${isSmall} button="Draw the effects">
      <${Exact} model=${model} otherwise=${measured} />
    <//>`;
  }
  return html`<${Card} title="Effects">${content}<//>`;
}

// A matrix's model lists no inputs.
function widthOf({ inputs }, { dataset }) {
  if (inputs.length === 0) return dataset?.width ?? Number.POSITIVE_INFINITY;
  return inputs.reduce((total, { length }) => total + (length ?? 1), 0);
}

function Exact({ model, otherwise }) {
  const isEnough = ({ items, intercept }) => items.length * [intercept].flat().length >= MOST_LOADED;
  const state = useLoad(() => allPages(`models/${model.id}/effects`, { read: call, isEnough }), [model.id]);
  if (state.error?.code === "not_a_sum") return otherwise;
  const isSeparated = model.warnings.some(({ code }) => code === "separable");
  return html`<${Loaded} state=${state}>${(reply) => html`
    <p class="faint">Exactly what the model has learnt. ${NOT_CAUSES}</p>
    ${isSeparated && html`<p class="warning">${SEPARATED}</p>`}
    ${reply.next && html`<p class="warning">Only the first ${count(reply.items.length)} effects were loaded.</p>`}
    <${Panels} model=${model} reply=${reply} />`}
  <//>`;
}

function Measured({ model, examined }) {
  const { dataset } = examined;
  const [picked, pick] = useKept(`effects for ${model.id}`, { first: "", second: "" });
  const names = model.inputs.filter(canVary).map(({ name }) => name);
  const isMatrix = model.inputs.length === 0;
  if (!isMatrix && names.length === 0) {
    return html`<p>This model reads only texts or vectors, which have no single value to draw a curve along.</p>`;
  }
  const takesAll = isMatrix ? dataset?.width <= MOST_MEASURED : names.length <= MOST_MEASURED;
  async function submit() {
    if (!picked.first && !takesAll) throw new Error("columns: choose one.");
    const pair = [picked.first, picked.second].filter(Boolean).map((name) => (isMatrix ? numeric(name) : name));
    const columns = picked.first ? [pair.length === 1 ? pair[0] : pair] : undefined;
    const reply = await call(`models/${model.id}/effects`, { json: { dataset_id: dataset.id, columns } });
    return html`<${Outcome}>
      <p class="faint">Measured on ${count(reply.rows)} rows of ${dataset.name}. ${NOT_CAUSES}</p>
      <${Warnings} list=${reply.warnings} /><${Panels} model=${model} reply=${reply} isMeasured />
    <//>`;
  }
  const control = (place, none) => ({
    ...(isMatrix ? { placeholder: none, inputmode: "numeric" } : { choices: [["", none], ...names] }),
    value: picked[place],
    onInput: ({ target }) => pick({ ...picked, [place]: target.value }),
  });
  return html`<${Form} submit=${submit} about=${dataset?.id}>
    <p>To see what a column does, it is set to one value in all rows${dataset && html` of <b>${dataset.name}</b>`}, and
      the scores are averaged. This is called partial dependence.</p>
    <div class="row">
      <${Field} label=${isMatrix ? "Column, counted from 0" : "Column"} name="columns"
        ...${control("first", takesAll ? "each in turn" : "choose one")} />
      ${picked.first && html`<${Field} label="Together with" ...${control("second", "no other")} />`}
      ${dataset && html`<button class="main">Measure the effects</button>`}
      <${ToChooser} examined=${examined} />
    </div>
  <//>`;
}
