// The curves of jobs that minimise the same objective.

import { areEqual, html } from "../core/view.js";
import { historyOf, Plots } from "../jobs/plots.js";
import { groupsOf } from "./entries.js";

// Fields that change how the optimum is sought or used, and not what it is.
const BESIDE_THE_OBJECTIVE = new Set([
  ...["name", "metadata", "solver", "solver_options", "epsilon", "max_seconds", "max_epochs", "distributed", "seed"],
  ...["validation", "calibrate", "positive", "threshold", "costs"],
]);

function objective(spec) {
  const noFeatures = [spec.validation?.group, spec.validation?.time];
  const seed = (spec.guarantee || spec[spec.model]) && spec.seed; // it draws the rows, landmarks or first weights
  return [noFeatures, seed, Object.entries(spec).filter(([name]) => !BESIDE_THE_OBJECTIVE.has(name))];
}

// Until a job has a model, it is not known what it makes of the fields that were left open.
function haveOneObjective(one, other) {
  const areEnded = one.model && other.model;
  const [first, second] = [one, other].map(({ job, model }) => (areEnded ? model.spec : job.spec));
  const hasLambda = typeof first.lambda === "number" || first.C != null;
  const isKnown = areEnded || (!first.search && (first.solver === second.solver || (first.loss && first.penalty)));
  return hasLambda && isKnown && areEqual(objective(first), objective(second));
}

export function Curves({ entries }) {
  const drawable = entries.filter(({ job }) => job && historyOf(job).length > 0);
  const groups = groupsOf(drawable, haveOneObjective).filter((own) => own.length > 1);
  if (drawable.length > 1 && !groups.length)
    return html`<p class="faint">Training curves are drawn together only for jobs with the same objective.</p>`;
  return groups.map((own) => html`<${Plots} jobs=${own.map(({ job }) => job)} names=${own.map(({ name }) => name)} />`);
}
