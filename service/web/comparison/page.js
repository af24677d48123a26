// Jobs and models of any family, side by side.

import { call, useLoad } from "../core/api.js";
import { shortId } from "../core/format.js";
import { Fold } from "../core/forms.js";
import { MOST_COMPARED } from "../core/list.js";
import { Card, Loaded, Prose, Table, Title } from "../core/parts.js";
import { html } from "../core/view.js";
import { isUnfinished, Status } from "../jobs/following.js";
import { Curves } from "./curves.js";
import { usedSpec, useEntries } from "./entries.js";
import { differences, named, settingsOf, wordsFor } from "./names.js";
import { Rankings } from "./ranking.js";
import { Trial } from "./trial.js";

function whyUnranked({ job, model }) {
  if (model) return "No rows were held out for it.";
  if (isUnfinished(job)) return "It joins the comparison when it has finished.";
  if (job.error) return job.error.message;
  return job.model_id ? "Its model has been deleted." : "It was cancelled, so it has no model.";
}

function Unranked({ entries, gone }) {
  function item(entry) {
    const { job, model, name } = entry;
    return html`<li key=${entry.id}>
      <a href=${model ? `#/models/${model.id}` : `#/jobs/${job.id}`}>${name}</a>
      ${!model && html` <${Status} job=${job} />`}
      <small><${Prose} text=${whyUnranked(entry)} /></small>
    </li>`;
  }
  const missing = ({ id }) =>
    html`<li>${shortId(id)}<small>It has been deleted, or was never stored here.</small></li>`;
  return html`<${Card} title="Not ranked"><ul class="remarked">${entries.map(item)}${gone.map(missing)}</ul><//>`;
}

function Settings({ entries, datasetName }) {
  const rows = differences(entries.map(usedSpec).map(settingsOf), datasetName).map(([setting, texts]) => [
    wordsFor(setting),
    ...texts.map((text) => html`<span class="setting">${text || "–"}</span>`),
  ]);
  const header = ["Setting", ...entries.map(({ name }) => html`<span class="setting">${name}</span>`)];
  return html`<${Card}><${Fold} title="Every setting that differs">
    <p class="faint">${rows.length ? "This includes what training chose by itself." : "None differs."}</p>
    ${rows.length > 0 && html`<${Table} label="Settings that differ" header=${header} rows=${rows} />`}
  <//><//>`;
}

function Comparison({ entries: all, datasetName, schema, keptAs }) {
  const exists = ({ job, model }) => job || model;
  const isJudged = ({ model }) => model?.validation;
  const entries = named(all.filter(exists), datasetName, schema);
  const unranked = entries.filter((entry) => !isJudged(entry));
  const gone = all.filter((entry) => !exists(entry));
  return html`
    ${
      entries.length < 2 &&
      html`<p class="warning">A comparison needs two or more. Tick them in the list of <a href="#/jobs">jobs</a> or
        of <a href="#/models">models</a>.</p>`
    }
    <${Rankings} entries=${entries.filter(isJudged)} datasetName=${datasetName} />
    ${unranked.length + gone.length > 0 && html`<${Unranked} entries=${unranked} gone=${gone} />`}
    ${entries.length > 1 && html`<${Settings} entries=${entries} datasetName=${datasetName} />`}
    <${Trial} entries=${entries.filter(({ model }) => model)} keptAs=${keptAs} />
    <${Curves} entries=${entries} />`;
}

export function ComparisonPage({ id }) {
  const ids = [...new Set(id.split(","))].filter(Boolean);
  const state = useEntries(ids.slice(0, MOST_COMPARED));
  const known = useLoad(() => call("capabilities"), []);
  const page = ({ spec }) =>
    html`<${Loaded} state=${state}>${(value) => html`<${Comparison} ...${value} schema=${spec} keptAs=${id} />`}<//>`;
  return html`
    <${Title}>Comparison<//>
    ${ids.length > MOST_COMPARED && html`<p class="warning">Only the first ${MOST_COMPARED} are compared.</p>`}
    <${Loaded} state=${known}>${page}<//>`;
}
