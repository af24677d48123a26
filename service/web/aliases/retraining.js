// Training an alias's next model, and the retrainings so far.

import { call, poll, useLoad } from "../core/api.js";
import { when } from "../core/format.js";
import { Check, Fold, Form } from "../core/forms.js";
import { readWithModels, usePages } from "../core/list.js";
import { Card, Failure, Loaded, Table, Warnings } from "../core/parts.js";
import { html, useKept, useState } from "../core/view.js";
import { nameFields } from "../core/wording.js";
import { DataChooser, useDataChoice } from "../datasets/chooser.js";
import { Activity } from "../jobs/activity.js";
import { isUnfinished, Status, useJob } from "../jobs/following.js";
import { RetrainingOutcome } from "../jobs/retraining.js";
import { moveAlias } from "./move.js";
import { NamedModel } from "./words.js";

const MORE_ROWS = "Learn from more rows too";
const NOT_PROMOTED = {
  not_better: "it was not clearly better",
  not_asked: "it was better, but no move was asked for",
  incompatible_model: "it was better, but its inputs or answers differ",
  alias_moved: "it was better, but the alias had moved",
  not_compared: "it could not be compared",
};
nameFields({ dataset_ids: MORE_ROWS });

const pause = ({ items }) => (items.some(isUnfinished) ? 1000 : 4000);

function Start({ name, latest, onStarted }) {
  const [promote, setPromote] = useKept(`promote ${name}`, false);
  const choice = useDataChoice(`more rows for ${name}`, name);
  const hasChoice = Boolean(choice.id) || Object.keys(choice.files).length > 0;
  async function submit(_values, _button, again) {
    const ids = hasChoice ? [await choice.datasetId(again)] : [];
    if (ids.includes(null)) return;
    if (latest && isUnfinished(latest)) throw new Error("A retraining is under way. Wait for it, or cancel its job.");
    // Until the page shows a newer job, the same request gives the same one, even if its reply was lost.
    const headers = { "Idempotency-Key": ["retrain", name, latest?.id, promote, ...ids].join(" ") };
    await call(`aliases/${name}/retrain`, { json: { promote, dataset_ids: ids }, headers });
    onStarted();
  }
  const note =
    "Trains a new model with the live model's settings and data, plus the logged rows that have an outcome. " +
    "The newest rows are held back to compare the two models.";
  return html`<${Card} title="Retrain" note=${note}>
    <${Form} submit=${submit}>
      <${Check} label="Move the alias to the new model if it is clearly better" name="promote"
        checked=${promote} onInput=${({ target }) => setPromote(target.checked)} />
      <${Fold} title=${MORE_ROWS} open=${hasChoice}>
        <p class="faint">Add only new rows, with labels. Rows that the live model learnt from would count twice.</p>
        <${DataChooser} choice=${choice} />
      <//>
      <div class="row"><button class="main">Retrain</button></div>
    <//>
  <//>`;
}

// The verdict holds only against the model that the job compared.
function Promotion({ name, job, model, refresh }) {
  const [rival, own] = job.comparison?.models ?? [];
  const isOffered = job.model && own?.verdict === "better" && rival.model_id === model.id;
  async function submit(_values, button) {
    const outcome = await moveAlias(name, job.model_id, button);
    await refresh();
    return outcome;
  }
  return html`<${Form} submit=${submit}>
    ${isOffered && html`<div class="row"><button class="main">Move the alias to the new model</button></div>`}
  <//>`;
}

function Latest({ id, ...props }) {
  const card = (job) => html`
    <p class="faint">Started ${when(job.created_at)} · <a href="#/jobs/${id}">Open its job</a></p>
    <${Activity} job=${job} />
    ${job.error && html`<${Failure} message=${job.error.message} /><p>It did not move the alias.</p>`}
    ${job.status === "succeeded" && html`<${RetrainingOutcome} job=${job} />`}
    ${job.model && html`<${Warnings} list=${job.model.warnings} />`}
    <${Promotion} job=${job} ...${props} />`;
  return html`<${Card} title="The latest retraining"><${Loaded} state=${useJob(id)}>${card}<//><//>`;
}

function resultOf(job) {
  if (job.status !== "succeeded") return html`<${Status} job=${job} />`;
  return job.promoted ? "Promoted" : html`Not promoted<small>${NOT_PROMOTED[job.not_promoted.code]}</small>`;
}

function Past({ name, latest }) {
  const { state, pager } = usePages(
    "jobs",
    { alias: name, limit: 10 },
    readWithModels,
    `${latest.id} ${latest.status}`,
  );
  const cells = (job) => [
    html`<a href="#/jobs/${job.id}">${when(job.created_at)}</a>`,
    resultOf(job),
    job.model_id ? html`<${NamedModel} id=${job.model_id} model=${job.model} />` : "–",
  ];
  const table = ({ items }) =>
    html`<${Table} stacked label="Retrainings" header=${["Started", "Result", "New model"]}
      rows=${items.map(cells)} />`;
  return html`<${Card} title="All retrainings"><${Loaded} state=${state}>${table}<//>${pager}<//>`;
}

export function Retraining({ name, model, refresh }) {
  const [started, setStarted] = useState(0);
  const state = useLoad(() => poll(`jobs?alias=${name}&limit=1`), [started], pause);
  const cards = ({ items: [latest], next }) => html`
    <${Start} name=${name} latest=${latest} onStarted=${() => setStarted(started + 1)} />
    ${latest && html`<${Latest} key=${latest.id} id=${latest.id} name=${name} model=${model} refresh=${refresh} />`}
    ${next && html`<${Past} name=${name} latest=${latest} />`}`;
  return html`<${Loaded} state=${state}>${cards}<//>`;
}
