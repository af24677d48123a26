// Telling an alias what was true.

import { call, poll, remove, useLoad } from "../core/api.js";
import { count, counted, quoted } from "../core/format.js";
import { Check, Field, Form } from "../core/forms.js";
import { Card, Loaded } from "../core/parts.js";
import { upload } from "../core/transfers.js";
import { html, useKept } from "../core/view.js";
import { DataChooser, useDataChoice } from "../datasets/chooser.js";
import { LabelOne } from "./label_one.js";
import { logOf, NeedsLog } from "./words.js";

const UNMATCHED = "The rest were not kept. Their ids were never logged, or their rows have expired or been erased.";

// `likely` are the names to suggest, best first.
function Column({ dataset, likely, ...field }) {
  const names = dataset.columns.map(({ name }) => name);
  const [chosen, choose] = useKept(`${field.name} of outcomes in ${dataset.id}`, null);
  const value = chosen ?? likely.find((name) => names.includes(name)) ?? "";
  return html`<${Field} ...${field} choices=${[["", "choose one"], ...names]} value=${value}
    onInput=${({ target }) => choose(target.value)} />`;
}

function spelling({ classes, tags }) {
  const known = `${classes.slice(0, 5).map(quoted).join(", ")}${classes.length > 5 ? " and more" : ""}`;
  return `The model knows ${known}. Any other ${tags ? "tag" : "label"} is kept, and counts as an error.`;
}

function Columns({ id, log, model }) {
  function fields(dataset) {
    if (dataset.kind !== "table")
      return html`<p class="warning">This is not a table, so it has no ids. Choose another.</p>`;
    return html`<div class="pair beside">
      <${Column} label="Column of ids" name="key" dataset=${dataset} likely=${["log_id", log.key, "id"]} />
      <${Column} label="Column of true labels" name="target" dataset=${dataset}
        likely=${[model.spec.target, "label"]} hint=${spelling(model)} />
    </div>
    ${model.tags && html`<${Check} name="empty" label="Take an empty cell to mean no tags" />`}`;
  }
  return html`<${Loaded} state=${useLoad(() => poll(`datasets/${id}`), [])}>${fields}<//>`;
}

function Matches({ name, matches: { matched, unmatched }, dataset }) {
  const unlabelled = dataset.rows - matched - unmatched;
  return html`
    <p><b>${count(matched)} of ${counted(matched + unmatched, "outcome")} matched a logged row.</b>
      ${" "}${matched > 0 && html`<a href="#/aliases/${name}/health">See the figures</a>`}</p>
    ${unmatched > 0 && html`<p class="warning">${UNMATCHED}</p>`}
    ${unlabelled > 0 && html`<p>Left out for lack of a label: ${counted(unlabelled, "row")}.</p>`}
    <p class="faint"><a href="#/datasets/${dataset.id}">${dataset.name}</a> stays stored until you delete it.</p>`;
}

// Only a column of the type `tags` tells an empty cell from a missing one.
async function sendAsTags(path, json) {
  const types = JSON.stringify({ [json.target]: "tags" });
  const id = await upload("datasets", { source: json.dataset_id, name: "outcomes", types });
  if (!id) return null;
  try {
    return await call(path, { json: { ...json, dataset_id: id } });
  } finally {
    await remove(`datasets/${id}`);
  }
}

function FromFile({ name, alias, model }) {
  const choice = useDataChoice(`outcomes for ${name}`);
  async function submit(values, button, again) {
    const id = await choice.datasetId(again);
    if (!id) return;
    if (button !== "send") return html`<p>Nothing is sent yet. Check the two columns, and send the outcomes.</p>`;
    const json = { dataset_id: id, key: values.get("key"), target: values.get("target") };
    if (!json.key) throw new Error("key: choose the column of ids.");
    if (!json.target) throw new Error("target: choose the column of labels.");
    if (json.key === json.target) throw new Error("target: this is the column of ids. Choose another.");
    const [path, dataset] = [`aliases/${name}/outcomes`, await call(`datasets/${id}`)];
    const matches = await (values.has("empty") ? sendAsTags(path, json) : call(path, { json }));
    return matches && html`<${Matches} name=${name} matches=${matches} dataset=${dataset} />`;
  }
  const note =
    "An outcome is the true label of a logged row. It replaces any earlier one, so a file is safe to send twice.";
  return html`<${Card} title="Send a file of outcomes" note=${note}>
    <${Form} submit=${submit}>
      <${DataChooser} choice=${choice} label="A file of ids and labels" />
      ${choice.id && html`<${Columns} key=${choice.id} id=${choice.id} log=${logOf(alias)} model=${model} />`}
      <div class="row">
        <button class="main" value=${choice.id ? "send" : "read"}>
          ${choice.id ? "Send the outcomes" : "Read the file"}
        </button>
      </div>
    <//>
  <//>`;
}

export function Outcomes({ name, alias, model }) {
  if (!logOf(alias)) {
    return html`<${NeedsLog} name=${name} title="Outcomes need a log">
      An outcome is the true label of a logged row, and this alias keeps no log.
    <//>`;
  }
  return html`
    <${FromFile} name=${name} alias=${alias} model=${model} />
    <${Card} title="Or give one outcome"><${LabelOne} name=${name} model=${model} /><//>`;
}
