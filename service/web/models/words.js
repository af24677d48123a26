// Wording that the parts of a model's page share.

import { count, percent } from "../core/format.js";

export const quoted = (label) => `“${label}”`;
export const range = (interval, show = percent) => interval.map((end) => show(end)).join(" to ");
export const counted = (total, noun) => `${count(total)} ${noun}${total === 1 ? "" : "s"}`;

// A share that the user typed, with all its digits.
export const asked = (share) => share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 10 });

// A figure from 0 to 1, such as an AUC, which only a perfect model shows as 1.
export function score(value) {
  if (value == null) return "–";
  return value >= 0.9995 && value < 1 ? ">0.999" : value.toFixed(3);
}

const METRICS = { auc: "AUC", log_loss: "log loss", error_rate: "error", average_precision: "average precision" };
export const metricName = (metric) => METRICS[metric] ?? metric;

// Of a `tally`.
export function finds({ label, rows, found, falseAlarms, precision }) {
  const [name, its] = [quoted(label), counted(rows, `${quoted(label)} row`)];
  if (found + falseAlarms === 0) return `It never answers ${name}, so it finds none of the ${its}.`;
  if (!found) return `It finds none of the ${its}, and raises ${counted(falseAlarms, "false alarm")}.`;
  const right = `${percent(precision)} of its ${name} answers are right`;
  return `It finds ${count(found)} of the ${its}, with ${counted(falseAlarms, "false alarm")}, so ${right}.`;
}
