// The tab "Deploy": an alias, downloads, and calls from a program.

import { moveAlias } from "../aliases/move.js";
import { allItems, download, useLoad } from "../core/api.js";
import { shortId } from "../core/format.js";
import { Action, Field, Form } from "../core/forms.js";
import { Card, Loaded } from "../core/parts.js";
import { html, useKept, useState } from "../core/view.js";
import { Snippets } from "./snippets.js";

export function Deployment({ model, sample }) {
  const [moves, setMoves] = useState(0);
  const state = useLoad(() => allItems("aliases"), [moves]);
  function cards(aliases) {
    const own = aliases.filter((alias) => alias.model_id === model.id).map(({ name }) => name);
    return html`
      <div class="pair">
        <${Aliasing} model=${model} aliases=${aliases} own=${own} reload=${() => setMoves((done) => done + 1)} />
        <${Downloads} model=${model} />
      </div>
      <${Snippets} model=${model} sample=${sample} aliases=${own} />`;
  }
  return html`<${Loaded} state=${state}>${cards}<//>`;
}

function Aliasing({ model, aliases, own, reload }) {
  const [text, setText] = useKept(`alias for ${model.id}`, "");
  const name = text.trim();
  async function submit(_, button) {
    // With other characters the address would name another route, and the refusal would not be about the name.
    if (!/^\w[\w.-]*$/.test(name)) throw new Error("alias: use only letters, digits, _, - and ., such as live.");
    const outcome = await moveAlias(name, model.id, button);
    reload();
    return outcome;
  }
  const other = aliases.find((alias) => alias.name === name && alias.model_id !== model.id);
  const note = "Programs can call an alias, such as live, and you can move it to a better model without changing them.";
  return html`<${Card} title="Aliases" note=${note}>
    ${own.map((each) => html`<p><a href="#/aliases/${each}">${each}</a> points here. Watch it on its page.</p>`)}
    <${Form} submit=${submit} blame="alias">
      <div class="row">
        <${Field} label="Alias" name="alias" required offers=${aliases.map((alias) => alias.name)}
          value=${text} onInput=${({ target }) => setText(target.value)} />
        <button class="main">Point it here</button>
      </div>
      ${other && html`<${Elsewhere} alias=${other} model=${model} />`}
    <//>
  <//>`;
}

const Elsewhere = ({ alias: { name, model_id: id }, model }) => html`<p>
  <a href="#/aliases/${name}">${name}</a> currently points to <a href="#/models/${id}">model ${shortId(id)}</a>.
  ${" "}Its callers would get this model's answers at once. <a href="#/compare/${id},${model.id}">Compare the two</a>.
</p>`;

function Downloads({ model: { id, metrics, imported_from: origin } }) {
  const files = [
    ["Bundle", "export", ".riskmin", "for another server, or for Python without one"],
    ["ONNX", "export?format=onnx", ".onnx", "for other languages"],
    ["Weights", "weights", "-weights.npz", "the model's arrays, for numpy"],
  ];
  if (metrics.duality_gap != null && !origin) {
    files.push(["Certificate", "certificate", "-certificate.npz", "to check the proof yourself"]);
  }
  const line = ([name, route, ending, use]) => html`<div class="row downloads">
    <${Action} act=${() => download(`models/${id}/${route}`, id + ending)}>${name}<//><span class="faint">${use}</span>
  </div>`;
  return html`<${Card} title="Downloads">${files.map(line)}<//>`;
}
