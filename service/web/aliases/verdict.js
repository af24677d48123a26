// Whether the live model is well, by the latest periods in which it answered.

import { percent, shortId } from "../core/format.js";
import { Card } from "../core/parts.js";
import { html } from "../core/view.js";
import { between, driftedInBrief, periodName } from "./periods.js";
import { counted } from "./words.js";

function headline(latest, judged, model) {
  if (judged?.worse) return ["bad", "More errors than on held-out rows"];
  if (latest.drifted.length) return ["caution", "The rows have drifted from those of training"];
  if (!judged) return ["", "No drift is seen, but the errors are not known yet"];
  if (!model.validation) return ["", "No drift is seen, and there is no held-out error to compare with"];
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
    interval ? ` (95% interval ${between(interval, percent)}).` : ".",
    coverage < 1 && ` ${percent(1 - coverage)} of the rows with an outcome got no answer.`,
    validation && ` On held-out rows, the live model erred on ${percent(validation.error_rate)}.`,
    validation && !worse && " The model's own answers are not clearly worse than that.",
  ];
  return parts.filter(Boolean).join("");
}

// Outcomes come late, so the errors may be of an earlier period than the drift.
export function Verdict({ name, model, periods, span }) {
  const own = periods.filter(({ model_ids: ids }) => ids.includes(model.id));
  if (!own.length) {
    return html`<${Card} tone="verdict" title="The live model has not answered lately">
      <p>Model ${shortId(model.id)} has no logged row in these periods. The figures below are of other models.</p>
    <//>`;
  }
  const [latest, judged] = [own[0], own.find(({ evaluation }) => evaluation)];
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
    ${isMixed && html`<p>Other models answered then too. Their rows count here, and an alarm may be theirs.</p>`}
    ${judged?.worse && html`<p>You can ${link("retraining", "retrain")}, or ${link("history", "roll back")}.</p>`}
    ${tone === "good" && html`<p class="faint">Few rows show only large changes. Longer periods show more.</p>`}
  <//>`;
}
