// What the monitor says of each period, in words and as a table.

import { count, number, percent, range, shortId } from "../core/format.js";
import { Fold } from "../core/forms.js";
import { Badge, Table } from "../core/parts.js";
import { html } from "../core/view.js";

const HOUR = 3_600_000;
export const LENGTHS = { hour: HOUR, day: 24 * HOUR, week: 7 * 24 * HOUR, month: 30.5 * 24 * HOUR };
const MOST_NAMED = 5;

// Beside the error rate. Each is shown if some period has it.
const SCORES = [
  { name: "AUC", field: "auc", interval: "auc_interval" },
  { name: "Log loss", field: "log_loss", interval: "log_loss_interval" },
  { name: "Micro F1", field: "micro_f1" },
];
export const scoresIn = (periods) =>
  SCORES.filter(({ field }) => periods.some(({ evaluation }) => evaluation?.[field] != null));

export function periodName({ start }, span) {
  const parts = {
    hour: { dateStyle: "medium", timeStyle: "short" },
    month: { month: "long", year: "numeric" },
  };
  const date = new Date(start).toLocaleString("en-GB", {
    ...(parts[span] ?? { dateStyle: "medium" }),
    timeZone: "UTC",
  });
  return span === "week" ? `Week of ${date}` : date;
}

// A matrix's columns have only numbers.
const columnName = (column) => (typeof column === "number" ? `column ${column}` : column);

export function driftedInBrief(columns) {
  const names = columns.slice(0, MOST_NAMED).map(columnName).join(", ");
  return columns.length > MOST_NAMED ? `${names} and ${count(columns.length - MOST_NAMED)} more` : names;
}

function Alarms({ period: { worse, drifted } }) {
  if (!worse && !drifted.length) return html`<span class="faint">none</span>`;
  const names = drifted.map(columnName).join(", ");
  return html`
    ${worse && html`<div><${Badge} tone="bad">more errors<//></div>`}
    ${drifted.length > 0 && html`<${Badge} tone="caution">drift<//><small>in ${driftedInBrief(drifted)}</small>`}
    ${drifted.length > MOST_NAMED && html`<${Fold} title="All ${count(drifted.length)}"><small>${names}</small><//>`}`;
}

function labelledOf({ labelled, evaluation }) {
  const isPart = evaluation && evaluation.rows !== labelled;
  return html`${count(labelled)}${isPart && html`<small>${count(evaluation.rows)} judged</small>`}`;
}

function answeredBy(id, model) {
  if (!model) return html`<div>${shortId(id)}: deleted</div>`;
  const heldOut = model.validation ? percent(model.validation.error_rate) : "not known";
  return html`<div><a href="#/models/${id}">${shortId(id)}</a>: ${heldOut}</div>`;
}

// `models` maps ids to those that have not been deleted.
export function PeriodTable({ periods, span, models }) {
  const scores = scoresIn(periods);
  const figure = (value, interval, show) =>
    html`${show(value)}${interval && html`<small>${range(interval, show)}</small>`}`;
  const cells = (period) => [
    periodName(period, span),
    html`<${Alarms} period=${period} />`,
    count(period.rows),
    labelledOf(period),
    figure(period.evaluation?.error_rate, period.evaluation?.error_interval, percent),
    period.model_ids.map((id) => answeredBy(id, models.get(id))),
    ...scores.map(({ field, interval }) => figure(period.evaluation?.[field], period.evaluation?.[interval], number)),
  ];
  const header = ["Period (UTC)", "Alarms", "Rows", "With an outcome", "Error rate", "Model: its held-out error"];
  return html`<div class="periods"><${Table} stacked label="Figures by period" rows=${periods.map(cells)}
    header=${[...header, ...scores.map(({ name }) => name)]} keys=${periods.map(({ start }) => start)} /></div>`;
}
