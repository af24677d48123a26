// One row of a table, typed into a field for each input or pasted whole.

import { allItems, call, useLoad } from "../core/api.js";
import { Field, Form } from "../core/forms.js";
import { Loaded, Some } from "../core/parts.js";
import { html, useKept, useState } from "../core/view.js";
import { pastedRow, spelt, tableInstance } from "./rows.js";

const EXAMPLES = { date: "2024-12-31", percent: "12%" };
const MOST_NAMED = 12;

async function load({ id }, dataset) {
  const [layout, levels] = await Promise.all([call(`models/${id}/layout`), allItems(`models/${id}/levels`)]);
  return {
    layout: { ...layout, delimiter: dataset?.read_as.delimiter },
    levels: new Map(levels.map((each) => [each.column, each.levels])),
  };
}

export function TableRow(props) {
  const state = useLoad(() => load(props.model, props.dataset), [props.model.id]);
  return html`<${Loaded} state=${state}>${(loaded) => html`<${RowForm} ...${props} ...${loaded} />`}<//>`;
}

function pasteHint(pasted, row, { decimal }) {
  if (pasted.fault) return pasted.fault;
  if (pasted.text.trim()) {
    const names = row.slice(0, MOST_NAMED).map(([name]) => JSON.stringify(name));
    return `Read as ${names.join(", ")}${row.length > MOST_NAMED ? " and so on" : ""}. Check the fields below.`;
  }
  const comma = decimal === "," ? " Write decimals with a comma, as the training file does." : "";
  return `An empty field is a missing value.${comma}`;
}

function RowForm({ model, sample, layout, levels, predict }) {
  const [row, setRow] = useKept(`row for ${model.id}`, []); // pairs of a column's name and its value
  const [pasted, setPasted] = useState({ text: "" });
  const values = new Map(row);

  function paste({ target: { value: text } }) {
    try {
      setRow(text.trim() ? pastedRow(text, model, layout) : []);
      setPasted({ text });
    } catch ({ message }) {
      setPasted({ text, fault: message });
    }
  }
  function edit(next) {
    setRow([...next]);
    setPasted({ text: "" });
  }
  function submit() {
    if (pasted.fault) throw new Error(`pasted: ${pasted.fault}`);
    return predict(tableInstance(values, model, layout));
  }

  // Its name is what a refusal calls it. A column's bare name could hide a property of the form.
  const control = ({ name, type, format, length }) => html`<${Field} key=${name} label=${name}
    name="field ${JSON.stringify(name)}" offers=${levels.get(name)} autocomplete="off"
    wide=${type === "text" || type === "vector"} as=${type === "text" ? "textarea" : "input"}
    placeholder=${length ? `${length} numbers, with commas between` : EXAMPLES[format]}
    value=${spelt(values.get(name), layout)} onInput=${({ target }) => edit(values.set(name, target.value))} />`;
  const pasteField = html`<${Field} label="Paste a row, or fill in the fields" name="pasted" as="textarea" rows="1"
    value=${pasted.text} onInput=${paste} hint=${pasteHint(pasted, row, layout)} />`;
  const fill = () => edit(Object.entries(sample));
  return html`<${Form} submit=${submit} about=${row}>
    ${model.inputs.length > 1 && pasteField}
    <${Some} items=${model.inputs} size=${40} noun="inputs">
      ${(some) => html`<div class="fields">${some.map(control)}</div>`}
    <//>
    <div class="row">
      <button class="main">Predict</button>
      ${sample && html`<button type="button" onClick=${fill}>Fill in the first training row</button>`}
    </div>
  <//>`;
}
