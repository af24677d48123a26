// What the monitor says of each period, in words and as a table.

import { count, listed, metricHeading, percent, quoted, shortId } from "../core/format.js";
import { Fold } from "../core/forms.js";
import { Badge, Table, withInterval } from "../core/parts.js";
import { html } from "../core/view.js";

const HOUR = 3_600_000;
export const LENGTHS = { hour: HOUR, day: 24 * HOUR, week: 7 * 24 * HOUR, month: 30.5 * 24 * HOUR };
const MOST_NAMED = 5;

// Those that some period has.
export function metricsIn(periods) {
  const isKnown = (metric) => periods.some(({ evaluation }) => evaluation?.[metric] != null);
  return ["error_rate", "auc", "log_loss", "micro_f1"].filter(isKnown);
}

export function periodName({ start }, span) {
  let parts = { dateStyle: "medium" };
  if (span === "hour") parts = { dateStyle: "medium", timeStyle: "short" };
  if (span === "month") parts = { month: "long", year: "numeric" };
  const date = new Date(start).toLocaleString([], { ...parts, timeZone: "UTC" });
  return span === "week" ? `week of ${date}` : date;
}

// A matrix's columns have only numbers.
const columnName = (column) => (typeof column === "number" ? `column ${column}` : quoted(column));

export function driftedInBrief(columns) {
  const names = columns.slice(0, MOST_NAMED).map(columnName);
  return listed(columns.length > MOST_NAMED ? [...names, `${count(columns.length - MOST_NAMED)} more`] : names);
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
  if (!model) return html`${shortId(id)}<small>deleted</small>`;
  const heldOut = model.validation ? `held-out error ${percent(model.validation.error_rate)}` : "no held-out error";
  return html`<a href="#/models/${id}">${shortId(id)}</a><small>${heldOut}</small>`;
}

// `models` maps ids to those that have not been deleted.
export function PeriodTable({ periods, span, models }) {
  const metrics = metricsIn(periods);
  const cells = (period) => [
    periodName(period, span),
    html`<${Alarms} period=${period} />`,
    count(period.rows),
    labelledOf(period),
    ...metrics.map((metric) => withInterval(period.evaluation, metric)),
    period.model_ids.map((id) => answeredBy(id, models.get(id))),
  ];
  const header = ["Period (UTC)", "Alarms", "Rows", "With an outcome", ...metrics.map(metricHeading), "Model"];
  return html`<div class="periods"><${Table} stacked label="Figures by period" header=${header}
    rows=${periods.map(cells)} keys=${periods.map(({ start }) => start)} /></div>`;
}
