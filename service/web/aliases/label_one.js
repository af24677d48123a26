// Giving the true label of one id.

import { call } from "../core/api.js";
import { Check, Field, Form, Group } from "../core/forms.js";
import { html, useState } from "../core/view.js";

// Controls hold a class's position, so that the label keeps its type.
function labelIn(values, { classes, tags }) {
  const chosen = values.getAll("label").filter(Boolean);
  if (!tags && !chosen.length) throw new Error("label: choose one first.");
  return tags ? chosen.map((at) => classes[at]) : classes[chosen[0]];
}

function Label({ model: { classes, tags }, known }) {
  const [chosen, choose] = useState(classes.includes(known) ? classes.indexOf(known) : "");
  if (!tags) {
    const choices = [["", "choose one"], ...classes.map((label, at) => [at, String(label)])];
    return html`<${Field} label="True label" name="label" choices=${choices} value=${chosen}
      onInput=${({ target }) => choose(target.value)} />`;
  }
  const had = [known].flat();
  const check = (tag, at) =>
    html`<${Check} label=${tag} name="label" value=${at} defaultChecked=${had.includes(tag)} />`;
  return html`<${Group} label="True tags" name="label"><div class="row true-tags">${classes.map(check)}</div><//>`;
}

// Without a logged `row`, the user types the id.
export function LabelOne({ name, model, row, onLabelled }) {
  async function submit(values, button) {
    const id = row?.id ?? values.get("id").trim();
    if (!id) throw new Error("id: give the id of a logged row.");
    const label = button === "forget" ? null : labelIn(values, model);
    const { matched } = await call(`aliases/${name}/outcomes`, { json: { outcomes: [{ id, label }] } });
    if (!matched) throw new Error("id: the log has no row with this id, so nothing was saved.");
    onLabelled?.();
    return html`<p>The outcome of “${id}” is ${label === null ? "removed" : "saved"}.</p>`;
  }
  return html`<${Form} submit=${submit}>
    <div class="row">
      ${!row && html`<${Field} label="Id" name="id" maxlength="200" />`}
      <${Label} key=${JSON.stringify(model.classes)} model=${model} known=${row?.label} />
    </div>
    <div class="row"><button>Save the outcome</button><button value="forget">Remove the outcome</button></div>
  <//>`;
}
