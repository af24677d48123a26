// Browsing a log, finding the rows of an id, and erasing.

import { call, query, remove } from "../core/api.js";
import { shortId, when } from "../core/format.js";
import { Confirm, Field, Form } from "../core/forms.js";
import { usePages } from "../core/list.js";
import { Card, Loaded, Some, Table } from "../core/parts.js";
import { html, useKept, useRef, useState } from "../core/view.js";
import { LabelOne } from "./label_one.js";
import { logOf } from "./words.js";

const HEADER = ["Id", "Time", "Answer", "Outcome", "Model", "What was sent"];
const AFTER_ERASING = "Models and datasets that you made from them stay.";

function asText(value) {
  if (value === null) return "missing";
  if (Array.isArray(value)) return value.map(asText).join(", ");
  if (typeof value !== "object") return String(value);
  return Object.entries(value)
    .map(([name, inner]) => `${name}: ${asText(inner)}`)
    .join(", ");
}

// As [name, value]. A list is in the order of its model's inputs, which are known here only for the live one.
function valuesOf({ instance, model_id: id }, model) {
  const nameAt = (at) => (id === model.id && model.inputs[at]?.name) || `column ${at}`;
  if (Array.isArray(instance)) return instance.map((value, at) => [nameAt(at), value]);
  if (instance === null || typeof instance !== "object") return [[nameAt(0), instance]];
  if (model.inputs.length) return Object.entries(instance);
  const { image, indices, values, ...others } = instance;
  const entries = Array.isArray(values) ? values.map((value, at) => [nameAt(indices?.[at] ?? at), value]) : [];
  return [...(image ? [["image", "(a picture)"]] : []), ...entries, ...Object.entries(others)];
}

function labelOf(label, absent) {
  if (label === null) return html`<i class="faint">${absent}</i>`;
  return Array.isArray(label) && !label.length
    ? html`<i>no tags</i>`
    : html`<span class="cell">${asText(label)}</span>`;
}

function preview(row, model, key) {
  const values = valuesOf(row, model).filter(([name]) => name !== key);
  const texts = values.slice(0, 10).map(([name, value]) => `${name}: ${asText(value)}`);
  return html`<span class="cell">${texts.join(", ").slice(0, 200)}</span>`;
}

function Values({ row, model }) {
  const table = (some) => html`<div class="sent"><${Table} label="What was sent" header=${["Column", "Value"]}
    rows=${some.map(([name, value]) => [name, asText(value)])} /></div>`;
  return html`<h3>What was sent on ${when(row.time)}</h3>
    <${Some} items=${valuesOf(row, model)} size=${15} noun="columns" nameOf=${([name]) => name}>${table}<//>`;
}

export function LoggedRows({ name, alias, model }) {
  const [id, setId] = useKept(`id in the log of ${name}`, "");
  const [typed, setTyped] = useState(id);
  const [version, setVersion] = useState(0);
  const [erased, setErased] = useState(null); // the id, or "" for all
  const finder = useRef();
  const { state, pager, isBehind, toFirst } = usePages(`aliases/${name}/log`, { limit: 15, id }, call, version);
  const reload = () => setVersion((old) => old + 1);
  function find(text) {
    setId(text);
    setTyped(text);
    setErased(null);
    reload();
  }
  // The button that was pressed goes with the rows that it leaves.
  function open(text) {
    find(text);
    finder.current.querySelector("input").focus();
  }
  async function erase() {
    await remove(query(`aliases/${name}/log`, { id }));
    setErased(id);
    toFirst();
    reload();
  }
  const cells = (row) => [
    id ? row.id : html`<button class="as-link" onClick=${() => open(row.id)}>${row.id}</button>`,
    when(row.time),
    labelOf(row.answer, "withheld"),
    labelOf(row.label, "not known"),
    html`<a href="#/models/${row.model_id}">${shortId(row.model_id)}</a>`,
    preview(row, model, logOf(alias).key),
  ];
  function rows({ items }) {
    if (items.length) return html`<${Table} stacked label="Logged rows" header=${HEADER} rows=${items.map(cells)} />`;
    if (!id) return html`<p class="faint">No rows. They appear here when a program calls the alias.</p>`;
    return html`<p class="faint">No row has the id “${id}”. Type the whole id.</p>`;
  }
  const [latest] = state.value?.items ?? [];
  const erasure = id
    ? { button: "Erase this id", question: `Erase every row with the id “${id}”?` }
    : { button: "Erase all rows", question: "Erase every row of the log?" };
  return html`<${Card} title="Logged rows" note="Newest first. Choose an id to see its row, or to give its outcome.">
    <div class="title log-tools" ref=${finder}>
      <${Form} submit=${() => find(typed.trim())}><div class="row">
        <${Field} label="Id" name="id" maxlength="200" value=${typed}
          onInput=${({ target }) => setTyped(target.value)} />
        <button>Find</button>
        <button type="button" onClick=${() => (id ? find("") : reload())}>${id ? "Show all rows" : "Refresh"}</button>
      </div><//>
      <div class="row">
        ${
          latest &&
          html`<${Confirm} ...${erasure} yes="Erase" no="Keep them" act=${erase}
          consequence="Their outcomes go too. ${AFTER_ERASING}" />`
        }
      </div>
    </div>
    <div role="status">${erased === id && html`<p>The rows have been erased.</p>`}</div>
    <${Loaded} state=${isBehind ? {} : state}>${rows}<//>
    ${pager}
    ${
      id &&
      latest &&
      html`<div class="pair" key=${id}>
      <div><${Values} row=${latest} model=${model} /></div>
      <div><h3>Its outcome</h3><${LabelOne} name=${name} model=${model} row=${latest} onLabelled=${reload} /></div>
    </div>`
    }
  <//>`;
}
