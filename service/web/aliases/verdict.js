// Whether the live model is well, by the latest periods in which it answered.

import { serverNow } from "../core/api.js";
import { counted, percent, range, shortId } from "../core/format.js";
import { Card } from "../core/parts.js";
import { html } from "../core/view.js";
import { driftedInBrief, LENGTHS, periodName } from "./periods.js";

const NO_ALARM = " An alarm needs its own answers to err over 1.1 times as often, beyond chance.";

function headline(latest, judged, model) {
  if (judged?.worse) return ["bad", "More errors than on held-out rows"];
  if (latest.drifted.length) return ["caution", "The rows have drifted from those of training"];
  if (!judged) return ["", "No drift is seen, but the errors are not known yet"];
  if (!model.validation?.error_interval)
    return ["", "No drift is seen, and there is no held-out error to compare with"];
  return ["good", "No alarm"];
}

function drift({ drifted, rows }) {
  if (drifted.length) return `In ${counted(rows, "row")}, moved beyond chance: ${driftedInBrief(drifted)}.`;
  return `In ${counted(rows, "row")}, no column has moved beyond chance.`;
}

function errors({ evaluation, worse }, { validation }) {
  const { error_rate: rate, error_interval: interval, rows, coverage } = evaluation;
  const parts = [
    `${percent(rate)} of ${counted(rows, "answer")} ${rows === 1 ? "was" : "were"} wrong`,
    interval ? ` (95% interval ${range(interval)}).` : ".",
    coverage < 1 && ` ${percent(1 - coverage)} of the rows with an outcome got no answer.`,
    validation && ` On held-out rows, the live model erred on ${percent(validation.error_rate)}.`,
    validation?.error_interval && !worse && NO_ALARM,
  ];
  return parts.filter(Boolean).join("");
}

// The newest period, unless it has too few rows to overrule an alarm of the one before, as when it has just begun.
function mostTelling([newest, before], sizeOf, hasAlarm) {
  const isOutweighed = before && hasAlarm(before) && !hasAlarm(newest) && sizeOf(newest) < sizeOf(before) / 2;
  return isOutweighed ? before : newest;
}

// Outcomes come late, so the errors may be of an earlier period than the drift.
export function Verdict({ name, model, periods, span }) {
  const own = periods.filter(({ model_ids: ids }) => ids.includes(model.id));
  if (!own.length) {
    return html`<${Card} tone="verdict" title="The live model has not answered lately">
      <p>Model ${shortId(model.id)} has no logged row in these periods. The figures below are of other models.</p>
    <//>`;
  }
  const latest = mostTelling(
    own,
    (each) => each.rows,
    (each) => each.drifted.length > 0,
  );
  const labelled = own.filter(({ evaluation }) => evaluation);
  const judged = mostTelling(
    labelled,
    (each) => each.labelled,
    (each) => each.worse,
  );
  const isSilent = serverNow() - Date.parse(periods[0].start) > 2 * LENGTHS[span];
  const [tone, title] = headline(latest, judged, model);
  const link = (tab, text) => html`<a href="#/aliases/${name}/${tab}">${text}</a>`;
  const isMixed = [latest, judged].some((period) => period?.model_ids.length > 1);
  return html`<${Card} tone="verdict ${tone}" title=${title}>
    ${
      judged
        ? html`<p><b>Errors, ${periodName(judged, span)}.</b> ${errors(judged, model)}</p>`
        : html`<p><b>Errors.</b> No answer in these periods has an outcome. ${link("outcomes", "Send outcomes")}</p>`
    }
    <p><b>Drift, ${periodName(latest, span)}.</b> ${drift(latest)}</p>
    ${isSilent && html`<p>Nothing has been logged after ${periodName(periods[0], span)}.</p>`}
    ${isMixed && html`<p>Other models answered then too. Their rows count here, and an alarm may be theirs.</p>`}
    ${judged?.worse && html`<p>You can ${link("retraining", "retrain")}, or ${link("history", "roll back")}.</p>`}
    ${tone === "good" && html`<p class="faint">Few rows show only large changes. Longer periods show more.</p>`}
  <//>`;
}
