// One model: how good it is, and using it.

import { call, download, found, key, remove, useLoad } from "../core/api.js";
import { recipe, shortId, title } from "../core/format.js";
import { Action, Delete } from "../core/forms.js";
import { Loaded, Title } from "../core/parts.js";
import { go, html } from "../core/view.js";
import { Evidence } from "../evidence/tab.js";
import { NewData } from "../scoring/new_data.js";
import { Trial } from "../scoring/trial.js";
import { familyOf, trainAgain } from "../training/spec.js";
import { Deployment } from "./deployment.js";
import { Summary } from "./summary.js";

const TABS = {
  summary: ["How good it is", Summary],
  evidence: ["Evidence", Evidence],
  try: ["Try it", Trial],
  data: ["New data", NewData],
  deploy: ["Deploy", Deployment],
};

// A model outlives its dataset and its job.
async function load(name) {
  const [model, capabilities] = await Promise.all([call(`models/${name}`), call("capabilities")]);
  const [[dataset], [job]] = await Promise.all([found("datasets", [model.dataset_id]), found("jobs", [model.job_id])]);
  const sample =
    dataset && dataset.width <= 30_000 ? (await call(`datasets/${dataset.id}/rows?limit=1`)).items[0] : null;
  const again = dataset && ((changes) => trainAgain({ ...(job ?? model).spec, ...changes }, capabilities));
  return { model, dataset, job, sample, again, family: familyOf(capabilities, model.spec.model) };
}

export function ModelPage({ id, tab }) {
  const shown = Object.hasOwn(TABS, tab) ? tab : "summary";
  const link = ([name, [text]]) =>
    html`<a href="#/models/${id}/${name}" aria-current=${name === shown ? "page" : null}>${text}</a>`;
  return html`<${Loaded} state=${useLoad(() => load(id), [id])}>${(loaded) => {
    const { model, dataset, job, again } = loaded;
    const discard = () => remove(`models/${model.id}`).then(() => go("models"));
    const report = `models/${model.id}/report`;
    const about = html`Model ${shortId(model.id)} · ${recipe(model)}${job && html` · <a href="#/jobs/${job.id}">Its job</a>`}${
      dataset && html` · <a href="#/datasets/${dataset.id}">Its dataset</a>`
    }${!key.get() && html` · <a href=${report} target="_blank">Its report</a>`}`;
    // A link cannot send the key.
    const saving = key.get() && html`<${Action} act=${() => download(report, `${model.id}.html`)}>Save its report<//>`;
    const actions = html`${saving}${again && html`<button onClick=${() => again()}>Train again with changes</button>`}
      <${Delete} noun="model" consequence="Programs that call it will fail." act=${discard} />`;
    return html`
      <${Title} about=${about} actions=${actions}>${title(model)}<//>
      <nav class="tabs" aria-label="Parts of the model's page">${Object.entries(TABS).map(link)}</nav>
      <${TABS[shown][1]} ...${loaded} />`;
  }}<//>`;
}
