// What labelled rows say of a model, in plain words.

import { count, number, percent, range, score } from "../core/format.js";
import { Card, Figures, Warnings } from "../core/parts.js";
import { html } from "../core/view.js";
import { promise } from "./asked_for.js";
import { leadOf } from "./lead.js";

const STOPS = {
  max_seconds: "Its time ran out",
  max_epochs: "It reached its limit of epochs",
  stalled: "The solver could get no further",
};

export const StoppedShort = ({ model }) =>
  !model.converged &&
  html`<p class="warning">
    <b>Training stopped short.</b> ${STOPS[model.stop_reason]}, so this is only the best model found by then.
  </p>`;

const guessing = ({ support }) =>
  support ? "answering the tags that most training rows have, if any" : "answering training's commonest class";

function Mistakes({ evaluation, rows }) {
  const { error_rate: wrong, error_interval: interval, baseline_error_rate: baseline, support } = evaluation;
  return html`<p>
    ${support ? "At least one tag" : "It"} is wrong on <b>${percent(wrong)}</b> of ${rows}.
    ${interval && ` On more rows like them, expect ${range(interval)}.`}
    ${baseline != null && html` Guessing is wrong on <b>${percent(baseline)}</b>.`}
  </p>`;
}

function figure(show, value, interval, baseline) {
  if (value == null) return null;
  return html`${show(value)}
    ${interval && html`<small>${range(interval, show)}</small>`}
    ${baseline != null && html`<small>guessing: ${show(baseline)}</small>`}`;
}

function figuresOf(own, { needsThreshold }) {
  const error = figure(percent, own.error_rate, own.error_interval, own.baseline_error_rate);
  const figures = {
    "mean cost": figure(number, own.cost, null, own.baseline_cost),
    "micro F1": figure(score, own.micro_f1, null, own.baseline_micro_f1),
    [own.support ? "error (any tag wrong)" : "error"]: error,
    AUC: figure(score, own.auc, own.auc_interval),
    "log loss": figure(number, own.log_loss, own.log_loss_interval, own.baseline_log_loss),
    "average precision": score(own.average_precision),
    "macro F1": score(own.macro_f1),
    "rows answered": percent(own.coverage < 1 ? own.coverage : null),
    "sets with the true class": percent(own.set_coverage),
    "mean set size": number(own.set_size),
  };
  return needsThreshold ? { AUC: figures.AUC, ...figures } : figures;
}

function Judged({ lead, evaluation, rows, warnings, children }) {
  const which = evaluation.coverage < 1 ? `the ${rows} that it answers` : `${count(evaluation.rows)} ${rows}`;
  const key = [
    `These figures are of ${which}.`,
    evaluation.error_interval && "The ranges are 95% intervals, for new rows like them.",
    evaluation.baseline_error_rate != null && `For the error, guessing is always ${guessing(evaluation)}.`,
  ];
  return html`<${Card} title=${lead.title} tone="verdict ${lead.tone ?? ""}">
    ${lead.text ? html`<p>${lead.text}</p>` : html`<${Mistakes} evaluation=${evaluation} rows=${which} />`}
    ${lead.next && html`<p>${lead.next}</p>`}
    ${children}
    <${Warnings} list=${warnings} />
    <${Figures} values=${figuresOf(evaluation, lead)} />
    <small>${key.filter(Boolean).join(" ")}</small>
  <//>`;
}

// Of rows other than the held-out ones. `threshold` is one that took the place of the model's own.
export function Judgement({ model, evaluation, rows, threshold, children }) {
  const { warnings } = evaluation;
  const lead = leadOf({ model, evaluation, warnings, threshold });
  return html`<${Judged} lead=${lead} evaluation=${evaluation} rows=${rows} warnings=${warnings}>${children}<//>`;
}

export const heldOutLead = (model) =>
  model.validation && leadOf({ model, evaluation: model.validation, warnings: model.warnings, isHeldOut: true });

// `children` lead on from it.
export function Verdict({ model, children }) {
  const warnings = model.warnings.filter(({ code }) => code !== "not_converged"); // StoppedShort says it more plainly
  const imported = html`<p class="warning">This model was imported, so its figures are its bundle's claims.</p>`;
  const notes = html`${children}<${StoppedShort} model=${model} />${model.imported_from && imported}`;
  if (model.validation) {
    const judged = { lead: heldOutLead(model), evaluation: model.validation, rows: "held-out rows", warnings };
    return html`<${Judged} ...${judged}>${notes}<//>`;
  }
  return html`<${Card} title=${model.guarantee ? promise(model) : "Not yet judged"} tone="verdict caution">
    <p>
      It has no figures from held-out rows. It is wrong on ${percent(model.metrics.error_rate)} of its own training
      ${" "}rows, and may do far worse on new ones. <a href="#/models/${model.id}/data">Evaluate it on other data</a>.
    </p>
    ${notes}<${Warnings} list=${warnings} />
  <//>`;
}
