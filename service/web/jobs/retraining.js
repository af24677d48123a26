// What came of a job that retrained an alias.

import { PairedResult } from "../comparison/paired.js";
import { Prose } from "../core/parts.js";
import { html } from "../core/view.js";

// Of a job that has succeeded.
export function RetrainingOutcome({ job }) {
  const alias = html`<a href="#/aliases/${job.alias}">${job.alias}</a>`;
  const outcome = job.promoted
    ? html`<p><b>Promoted.</b> This job moved the alias ${alias} to the new model.</p>`
    : html`<p><b>Not promoted.</b> This job did not move the alias ${alias}.
        ${" "}<${Prose} text=${job.not_promoted.message} /></p>`;
  if (!job.comparison) return outcome;
  return html`${outcome}<${PairedResult} comparison=${job.comparison} names=${["Old model", "New model"]}
    source="the new data, held back from training" />`;
}
