// What held-out rows say of a model, in plain words.

import { count, number, percent } from "../core/format.js";
import { Card, Figures, Warnings } from "../core/parts.js";
import { html } from "../core/view.js";

const STOPS = {
  max_seconds: "Its time ran out",
  max_epochs: "It reached its limit of epochs",
  stalled: "The solver could get no further",
};

export const StoppedShort = ({ model }) =>
  !model.converged &&
  html`<p class="warning"><b>Training stopped short.</b> ${STOPS[model.stop_reason]}, so this is only the best model found by then.</p>`;

function headline(
  {
    error_rate: wrong,
    error_interval: interval,
    baseline_error_rate: baseline,
    micro_f1: f1,
    baseline_micro_f1: least,
  },
  warnings,
) {
  const has = (code) => warnings.some((warning) => warning.code === code);
  if (!interval) return ["caution", "It was trained on these rows"];
  if (has("no_better_than_constant")) return ["bad", "No better than guessing"];
  if (has("possible_leak")) return ["caution", "Perhaps too good to be true"];
  if (baseline == null) return ["", `Wrong on ${percent(wrong)} of the rows`];
  if (interval[1] < baseline) return ["good", "Clearly better than guessing"];
  if (f1 > least) return ["", `A micro F1 of ${number(f1)}, where guessing has ${number(least)}`]; // of many tags, few rows have all right
  return [
    "caution",
    wrong > baseline ? "More mistakes than guessing makes" : "Not clearly fewer mistakes than guessing makes",
  ];
}

export function Judgement({ evaluation, rows, warnings = evaluation.warnings, children }) {
  const { error_rate: wrong, error_interval: interval, baseline_error_rate: baseline } = evaluation;
  const [tone, title] = headline(evaluation, warnings);
  const values = {
    "micro F1": number(evaluation.micro_f1),
    "baseline micro F1": number(evaluation.baseline_micro_f1),
    "macro F1": number(evaluation.macro_f1),
    error: percent(wrong),
    "baseline error": percent(baseline),
    "log loss": number(evaluation.log_loss, 4),
    "baseline log loss": number(evaluation.baseline_log_loss, 4),
    AUC: number(evaluation.auc, 4),
    "average precision": number(evaluation.average_precision, 4),
    "mean cost": number(evaluation.cost),
    "rows answered": percent(evaluation.coverage < 1 ? evaluation.coverage : null),
    "sets with the true class": percent(evaluation.set_coverage),
    "mean set size": number(evaluation.set_size),
  };
  return html`<${Card} title=${title} tone="verdict ${tone}">
    <p>${evaluation.support ? "At least one tag" : "It"} is wrong on <b>${percent(wrong)}</b> of ${count(evaluation.rows)} ${rows}.${interval && ` On more rows like them, expect ${interval.map(percent).join(" to ")}.`}
      ${baseline != null && html` Always answering ${evaluation.support ? "the tags that most training rows have, if any," : "training's commonest class"} is wrong on <b>${percent(baseline)}</b>.`}</p>
    ${children}<${Warnings} list=${warnings} /><${Figures} values=${values} />
  <//>`;
}

export function Verdict({ model }) {
  const warnings = model.warnings.filter(({ code }) => code !== "not_converged"); // which the next line says more plainly
  const notes = html`<${StoppedShort} model=${model} />
    ${model.split && model.split.by !== "rows" && html`<p>${model.split.reason}</p>`}
    ${
      model.guarantee &&
      html`<p><b>${model.guarantee.statement}</b> ${model.guarantee.assumes}
      ${model.guarantee.answered != null && ` It answers ${percent(model.guarantee.answered)} of rows. The other figures here are of all rows.`}</p>`
    }
    ${model.left_out.length > 0 && html`<p>Left out, since they only name rows or groups: ${model.left_out.map(({ column }) => column).join(", ")}.</p>`}
    ${model.imported_from && html`<p class="warning">This model was imported, so its figures are its bundle's claims.</p>`}`;
  if (model.validation)
    return html`<${Judgement} evaluation=${model.validation} rows="held-out rows" warnings=${warnings}>${notes}<//>`;
  return html`<${Card} title="Not yet judged" tone="verdict caution">
    <p>No rows were held out. It is wrong on ${percent(model.metrics.error_rate)} of its own training rows, and may do far worse on new ones.
      ${" "}<a href="#/models/${model.id}/data">Evaluate it on other data</a>.</p>
    ${notes}<${Warnings} list=${warnings} />
  <//>`;
}
