// Several jobs side by side.

import { number, percent } from "../core/format.js";
import { MOST_COMPARED, Named } from "../core/list.js";
import { Card, Loaded, Table, Title } from "../core/parts.js";
import { html } from "../core/view.js";
import { Status, useJobs } from "../jobs/following.js";
import { Plots } from "../jobs/plots.js";

// Fields that change how the optimum is sought or used, and not what it is.
const BESIDE_THE_OBJECTIVE =
  /^(name|metadata|solver|solver_options|epsilon|max_seconds|max_epochs|distributed|validation|calibrate|positive|threshold|costs)$/;

const groups = (jobs, keyOf) => [...Map.groupBy(jobs, (job) => JSON.stringify(keyOf(job))).values()];

// Folds hold out every row once, however many they are. A fraction's rows depend on the seed.
function heldOutRows({ model: { spec, validation } }) {
  const { dataset_id: other, fraction, group, time } = spec.validation ?? {};
  return [spec.dataset_id, spec.target, other, group, time, fraction, fraction && spec.seed, validation.rows];
}

// Until a job has ended, it is not known what it makes of the fields that were left open.
function objective({ id, spec, model }) {
  const own = model?.spec ?? spec;
  const isStated = !spec.search && (typeof own.lambda === "number" || own.C != null);
  const noFeatures = [own.validation?.group, own.validation?.time];
  return isStated ? [...noFeatures, ...Object.entries(own).filter(([name]) => !BESIDE_THE_OBJECTIVE.test(name))] : id;
}

function Ranking({ jobs }) {
  const sorted = jobs.toSorted((one, other) => one.model.validation.error_rate - other.model.validation.error_rate);
  function cells(job) {
    const { error_rate: wrong, error_interval: interval, log_loss: loss, auc } = job.model.validation;
    const figures = [
      percent(wrong),
      interval?.map(percent).join(" to "),
      number(loss, 4),
      number(auc, 4),
      number(job.model.metrics.solve_seconds),
    ];
    return [html`<${Named} kind="models" item=${job.model} />`, html`<${Status} job=${job} />`, ...figures];
  }
  const [{ model }] = sorted;
  return html`<${Card} title="On ${model.validation.rows} held-out rows of ${model.dataset_name ?? "one dataset"}"
    note="Fewest errors first. Where the ranges overlap widely, the difference may be chance.">
    <${Table} stacked label="Held-out figures" header=${["Model", "Status", "Error", "Likely range", "Log loss", "AUC", "Seconds"]} rows=${sorted.map(cells)} />
  <//>`;
}

function Comparison({ jobs }) {
  const [judged, others] = [
    jobs.filter(({ model }) => model?.validation),
    jobs.filter(({ model }) => !model?.validation),
  ];
  const [rankings, alike] = [groups(judged, heldOutRows), groups(jobs, objective).filter(({ length }) => length > 1)];
  const rows = others.map((job) => [html`<${Named} kind="jobs" item=${job} />`, html`<${Status} job=${job} />`]);
  return html`
    ${rankings.length > 1 && html`<p class="warning">These jobs were not all judged on the same rows. Compare figures only within a table.</p>`}
    ${rankings.map((own) => html`<${Ranking} jobs=${own} />`)}
    ${rows.length > 0 && html`<${Card} title="Without held-out figures"><${Table} label="Other jobs" header=${["Job", "Status"]} rows=${rows} /><//>`}
    ${alike.map((own) => html`<${Plots} jobs=${own} names=${own.map(({ id }) => id.slice(-6))} note="These jobs minimise the same objective." />`)}
    ${!alike.length && html`<p class="faint">No two of these jobs minimise the same objective, so their curves are not drawn together.</p>`}`;
}

export const ComparisonPage = ({ id }) => html`
  <${Title}>Comparison<//>
  <${Loaded} state=${useJobs(id.split(",").filter(Boolean).slice(0, MOST_COMPARED))}>${(jobs) => html`<${Comparison} jobs=${jobs} />`}<//>`;
