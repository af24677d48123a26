// Whether the live model is well, by the latest periods in which it answered.

import { serverNow } from "../core/api.js";
import { counted, percent, range } from "../core/format.js";
import { Card } from "../core/parts.js";
import { html } from "../core/view.js";
import { driftedInBrief, LENGTHS, periodName } from "./periods.js";

function headline(latest, judged, { validation }) {
  if (judged?.worse) return ["bad", "More errors than on held-out rows"];
  if (latest.drifted.length) return ["caution", "New rows have drifted from the training rows"];
  if (!judged) return ["", "No drift so far, but the errors are not known yet"];
  if (!validation?.error_interval) return ["", "No drift so far, but there is no held-out error to compare with"];
  return ["good", "No alarm"];
}

function drift({ drifted, rows }) {
  const what = drifted.length ? driftedInBrief(drifted) : "no column";
  return `In ${counted(rows, "row")}, ${what} moved by more than chance explains.`;
}

function errors({ evaluation, worse }, { validation }) {
  const { error_rate: rate, error_interval: interval, rows, coverage } = evaluation;
  const parts = [
    `The live model was wrong on ${percent(rate)} of ${counted(rows, "answer")}`,
    interval && ` (95% interval ${range(interval)})`,
    validation ? `, against ${percent(validation.error_rate)} on held-out rows.` : ".",
    validation?.error_interval && rate > validation.error_rate && !worse && " Only a clear rise raises an alarm.",
    coverage < 1 && ` It gave no answer for ${percent(1 - coverage)} of the rows with an outcome.`,
  ];
  return parts.filter(Boolean).join("");
}

// The newest period, unless it has too few rows to overrule an alarm of the one before, as when it has just begun.
function mostTelling([newest, before], size, hasAlarm) {
  const isOutweighed = before && hasAlarm(before) && !hasAlarm(newest) && newest[size] < before[size] / 2;
  return isOutweighed ? before : newest;
}

// `periods` hold only the live model's rows. Outcomes come late, so its errors may be older than its drift.
export function Verdict({ name, model, periods, span }) {
  if (!periods.length) {
    return html`<${Card} tone="verdict" title="The live model has no logged rows yet">
      <p>The figures below are from earlier models.</p>
    <//>`;
  }
  const labelled = periods.filter(({ evaluation }) => evaluation);
  const judged = mostTelling(labelled, "labelled", ({ worse }) => worse);
  const latest = mostTelling(periods, "rows", ({ drifted }) => drifted.length > 0);
  const isSilent = serverNow() - Date.parse(periods[0].start) > 2 * LENGTHS[span];
  const [tone, title] = headline(latest, judged, model);
  const link = (tab, text) => html`<a href="#/aliases/${name}/${tab}">${text}</a>`;
  const unknown = html`<b>Errors.</b> They are known once you ${link("outcomes", "send outcomes")}.`;
  return html`<${Card} tone="verdict ${tone}" title=${title}>
    <p>${judged ? html`<b>Errors, ${periodName(judged, span)}.</b> ${errors(judged, model)}` : unknown}</p>
    <p><b>Drift, ${periodName(latest, span)}.</b> ${drift(latest)}</p>
    ${isSilent && html`<p>The live model's last logged rows are from ${periodName(periods[0], span)}.</p>`}
    ${judged?.worse && html`<p>You can ${link("retraining", "retrain")}, or ${link("history", "move the alias")}.</p>`}
    ${tone === "good" && html`<p class="faint">With few rows, only large changes show. A longer period has more.</p>`}
  <//>`;
}
