// One model: how good it is, and using it.

import { allItems, call, found, remove, useLoad } from "../core/api.js";
import { recipe, shortId, title } from "../core/format.js";
import { Delete } from "../core/forms.js";
import { Loaded, Tabs, Title } from "../core/parts.js";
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

const WIDEST_SAMPLE = 30_000; // columns

async function firstRow(dataset) {
  if (!dataset || dataset.width > WIDEST_SAMPLE || dataset.read_as.format === "images") return null;
  try {
    return (await call(`datasets/${dataset.id}/rows?limit=1`)).items[0];
  } catch (error) {
    if (error.code === "row_too_large") return null;
    throw error;
  }
}

// A model outlives its dataset and its job. The job's spec is what was asked for, and the model's what came of it.
async function load(name) {
  const [model, capabilities] = await Promise.all([call(`models/${name}`), call("capabilities")]);
  const [[dataset], [job]] = await Promise.all([found("datasets", [model.dataset_id]), found("jobs", [model.job_id])]);
  const again = (changes) => trainAgain({ ...(job ?? model).spec, ...changes, dataset_id: dataset.id }, capabilities);
  const family = familyOf(capabilities, model.spec.model);
  const { limits } = capabilities;
  return { model, dataset, job, family, limits, sample: await firstRow(dataset), again: dataset && again };
}

// The server's refusal does not say which aliases hold the model.
async function discard({ id }) {
  const names = (await allItems("aliases")).filter((alias) => alias.model_id === id).map(({ name }) => name);
  if (names.length) throw new Error(`First move or delete the aliases that point to it: ${names.join(", ")}.`);
  await remove(`models/${id}`);
  go("models");
}

function Head({ model, dataset, job, again }) {
  const links = [
    job && html`<a href="#/jobs/${job.id}">Its job</a>`,
    dataset ? html`<a href="#/datasets/${dataset.id}">Its dataset</a>` : "Its dataset is not on this server",
    model.parent_id && html`<a href="#/models/${model.parent_id}">The model before it</a>`,
  ];
  const about = [`Model ${shortId(model.id)} · ${recipe(model)}`, links.map((link) => link && html` · ${link}`)];
  const actions = html`
    ${again && html`<button onClick=${() => again()}>Train again with changes</button>`}
    <${Delete} noun="model" consequence="Programs that call it will fail." act=${() => discard(model)} />`;
  return html`<${Title} about=${about} actions=${actions}>${title(model)}<//>`;
}

export function ModelPage({ id, tab }) {
  const state = useLoad(() => load(id), [id]);
  const shown = Object.hasOwn(TABS, tab) ? tab : "summary";
  const tabs = Object.entries(TABS).map(([name, [text]]) => [name, text]);
  const page = (loaded) => html`
    <${Head} ...${loaded} />
    <${Tabs} label="Parts of the model's page" base="models/${id}" tabs=${tabs} shown=${shown} />
    <${TABS[shown][1]} ...${loaded} />`;
  return html`<${Loaded} state=${state}>${page}<//>`;
}
