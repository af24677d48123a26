// What came of a job that retrained an alias.

import { PairedResult } from "../comparison/paired.js";
import { Prose } from "../core/parts.js";
import { html } from "../core/view.js";

const REASONS = {
  not_asked: "The new model is better, but this job was not asked to move the alias.",
};

function reason({ code, message }) {
  return REASONS[code] ?? message.replace(" with `require_compatible` set to false", " from the new model's page");
}

// Of a job that has succeeded.
export function RetrainingOutcome({ job }) {
  const alias = html`<a href="#/aliases/${job.alias}">${job.alias}</a>`;
  const outcome = job.promoted
    ? html`<p><b>Promoted.</b> This job moved the alias ${alias} to the new model.</p>`
    : html`<p><b>Not promoted.</b> This job did not move the alias ${alias}.
        ${" "}<${Prose} text=${reason(job.not_promoted)} /></p>`;
  if (!job.comparison) return outcome;
  return html`${outcome}<${PairedResult} comparison=${job.comparison} names=${["Old model", "New model"]}
    source="the new data, held back from training" />`;
}
