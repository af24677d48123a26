// What labelled rows say of a model, in plain words.

import { count, METRICS, number, percent, quoted, range, score } from "../core/format.js";
import { Card, Figures, Warnings, withInterval } from "../core/parts.js";
import { html } from "../core/view.js";
import { aimOf, promise } from "./asked_for.js";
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

function Mistakes({ evaluation, rows }) {
  const { error_rate: wrong, error_interval: interval, baseline_error_rate: baseline } = evaluation;
  return html`<p>
    It is wrong on <b>${percent(wrong)}</b> of ${rows}.
    ${interval && ` On more rows like them, expect ${range(interval)}.`}
    ${baseline != null && html` Guessing is wrong on <b>${percent(baseline)}</b>.`}
  </p>`;
}

function withGuessing(evaluation, metric) {
  const baseline = evaluation[`baseline_${metric}`];
  const guessing = baseline != null && html`<small>guessing: ${METRICS[metric].show(baseline)}</small>`;
  return [withInterval(evaluation, metric), guessing];
}

function figuresOf(evaluation, { needsThreshold }) {
  const first = needsThreshold ? ["auc"] : ["cost", "micro_f1"];
  const metrics = [...first, "error_rate", "auc", "log_loss", "average_precision"];
  const figure = (metric) => [METRICS[metric].name, withGuessing(evaluation, metric)];
  return {
    ...Object.fromEntries(metrics.filter((metric) => evaluation[metric] != null).map(figure)),
    "macro F1": score(evaluation.macro_f1),
    "mean set size": number(evaluation.set_size),
  };
}

// What the figures are of, and how to read them.
function keyOf({ spec, tags }, evaluation, rows) {
  const weight = spec.weight && quoted(spec.weight);
  const sentences = [
    `These figures are from ${rows}.`,
    weight && spec.weight_counts === true && `A row of the file counts as often as its ${weight} says.`,
    weight && spec.weight_counts !== true && `Each row counts once, whatever its ${weight}.`,
    evaluation.error_interval && "The ranges are 95% intervals.",
    tags && "A row is an error if any of its tags is wrong.",
    evaluation.baseline_error_rate != null && "Guessing goes only by how common each label was in training.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function Judged({ model, lead, evaluation, noun, warnings, children }) {
  const rows = evaluation.coverage < 1 ? `the ${noun} that it answers` : `${count(evaluation.rows)} ${noun}`;
  return html`<${Card} title=${lead.title} tone="verdict ${lead.tone ?? ""}">
    ${lead.text ? html`<p>${lead.text}</p>` : html`<${Mistakes} evaluation=${evaluation} rows=${rows} />`}
    ${lead.next && html`<p>${lead.next}</p>`}
    ${children}
    <${Warnings} list=${warnings} />
    <${Figures} values=${figuresOf(evaluation, lead)} />
    <small>${keyOf(model, evaluation, rows)}</small>
  <//>`;
}

// Of rows other than the held-out ones. `threshold` is one that took the place of the model's own.
export function Judgement({ model, evaluation, threshold }) {
  const given = { model, evaluation, warnings: evaluation.warnings };
  return html`<${Judged} ...${given} lead=${leadOf({ ...given, threshold })} noun="rows" />`;
}

export const heldOutLead = (model) =>
  model.validation && leadOf({ model, evaluation: model.validation, warnings: model.warnings, isHeldOut: true });

export function Verdict({ model, again }) {
  const { validation: held, spec } = model;
  const warnings = model.warnings.filter(({ code }) => code !== "not_converged"); // StoppedShort says it more plainly
  const imported = html`<p class="warning">It was imported. Its figures and guarantees have not been checked here.</p>`;
  const notes = html`<${StoppedShort} model=${model} />${model.imported_from && imported}`;
  if (held) {
    const aim = held.error_rate > (held.baseline_error_rate ?? 1) && aimOf(model);
    const judged = { model, lead: heldOutLead(model), evaluation: held, noun: "held-out rows", warnings };
    return html`<${Judged} ...${judged}>
      ${aim && html`<p>It makes more mistakes than guessing does, but it aims at ${aim} instead.</p>`}${notes}
    <//>`;
  }
  const holdOut = () => again({ validation: { ...spec.validation, folds: 5, fraction: null, dataset_id: null } });
  return html`<${Card} title=${model.guarantee ? promise(model) : "Not yet judged"} tone="verdict caution">
    <p>It has no figures from held-out rows. <a href="#/models/${model.id}/data">Evaluate it on new data</a>.</p>
    ${again && html`<div class="row"><button onClick=${holdOut}>Train again with held-out rows</button></div>`}
    ${notes}<${Warnings} list=${warnings} />
  <//>`;
}
