// One job, as it runs and when it has ended.

import { call, contact, remove, serverNow, useLoad } from "../core/api.js";
import { duration, number, percent, recipe, shortId, title } from "../core/format.js";
import { Action, Delete } from "../core/forms.js";
import { Card, Failure, Figures, Loaded, Table, Title } from "../core/parts.js";
import { go, html, useStore } from "../core/view.js";
import { StoppedShort } from "../models/verdict.js";
import { familyOf, trainAgain } from "../training/spec.js";
import { isUnfinished, Status, useJobs } from "./following.js";
import { Plots } from "./plots.js";

const STAGES = {
  compile: "Compiling the solvers. This happens once.",
  prepare: "Preparing the features.",
  encode: "Encoding the rows.",
  path: "Choosing λ on held-out rows.",
  validation: "Judging on held-out rows.",
  search: "Searching for the λ that meets the constraint.",
  support: "Finding the support vectors.",
  tried: "Comparing.",
  fit: "Fitting.",
};

function activity({ status, progress }) {
  if (status === "queued") return "Waiting for a worker.";
  if (!progress) return "Starting.";
  const { stage, candidate, done, total, fold, folds, at_lambda: lambda, lambdas_left: left } = progress;
  const parts = [
    STAGES[lambda == null ? stage : "path"],
    lambda != null && `λ is ${number(lambda)}, and up to ${left} more follow.`,
    fold && `Fold ${fold} of ${folds}.`,
    stage === "encode"
      ? total && `${done} of ${total} are done.`
      : candidate && `Candidate: ${candidate}. ${done} of ${total} fits are done.`,
  ];
  return parts.filter(Boolean).join(" ");
}

function Now({ job, family }) {
  const [inTouch, isLive, latest] = [
    useStore(contact),
    isUnfinished(job),
    job.events.findLast(({ objective }) => objective != null),
  ];
  const end = job.finished_at ? Date.parse(job.finished_at) : serverNow();
  const isEstimate = latest?.duality_gap == null;
  const values = {
    time: job.started_at && (inTouch || !isLive) && duration(Math.max(end - Date.parse(job.started_at), 0) / 1000),
    "held-out error": percent(job.model?.validation?.error_rate),
    risk: number(latest?.risk, 4),
    objective: !family.compares && number(latest?.objective, 6),
    "duality gap": number(latest?.duality_gap),
    [isEstimate ? "ε (not proved)" : "ε"]: number(latest?.epsilon_reached),
    "training error": !family.out_of_bag && percent(latest?.error_rate),
  };
  return html`<${Card}>
    <div class="row">
      <span role="status"><${Status} job=${job} /></span>
      ${isLive && html`<span class="activity">${inTouch ? activity(job) : "The job may have gone on or ended."}</span>`}
      ${job.model && html`<a class="button main" href="#/models/${job.model_id}">Open the model</a>`}
      ${job.model_id && !job.model && "Its model has been deleted."}
    </div>
    ${isLive && job.progress?.total && html`<progress aria-label="Fits done" value=${job.progress.done} max=${job.progress.total} />`}
    ${job.error && html`<${Failure} message=${job.error.message} />`}
    ${job.model && html`<${StoppedShort} model=${job.model} />`}
    <${Figures} values=${values} />
  <//>`;
}

function Tried({ events }) {
  const tried = [
    ...new Map(events.filter(({ stage }) => stage === "tried").map((each) => [each.candidate, each])).values(),
  ];
  const rows = tried.map(({ candidate, risk, error_rate: wrong }) => [candidate, number(risk, 4), percent(wrong)]);
  return (
    rows.length > 0 &&
    html`<${Card} title="What was tried"><${Table} label="Candidates" header=${["Candidate", "Held-out log loss", "Held-out error"]} rows=${rows} /><//>`
  );
}

function Job({ job, capabilities }) {
  const family = familyOf(capabilities, job.spec.model);
  const discard = async () => (await remove(`jobs/${job.id}`), go("jobs"));
  const actions = html`
    <button onClick=${() => trainAgain(job.spec, capabilities)}>Train again with changes</button>
    ${
      isUnfinished(job)
        ? html`<${Action} act=${() => call(`jobs/${job.id}/cancel`, { method: "POST" })}>Cancel<//>`
        : html`<${Delete} noun="job" consequence="Its model stays." act=${discard} />`
    }`;
  return html`
    <${Title} about="Job ${shortId(job.id)} · ${recipe(job)}" actions=${actions}>${title(job)}<//>
    <${Now} job=${job} family=${family} />
    <${Tried} events=${job.events} />
    ${!family.compares && html`<${Plots} jobs=${[job]} note=${family.progress_note} />`}`;
}

export function JobPage({ id }) {
  const { value: capabilities } = useLoad(() => call("capabilities"), []);
  return html`<${Loaded} state=${useJobs([id])}>${([job]) => capabilities && html`<${Job} job=${job} capabilities=${capabilities} />`}<//>`;
}
