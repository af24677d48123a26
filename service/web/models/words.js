// Wording that the parts of a model's page share.

import { count, counted, percent, quoted } from "../core/format.js";

// Of a `tally`.
export function finds({ label, rows, found, falseAlarms, precision }) {
  const [name, its] = [quoted(label), counted(rows, `${quoted(label)} row`)];
  if (found + falseAlarms === 0) return `It never answers ${name}, so it finds none of the ${its}.`;
  if (!found) return `It finds none of the ${its}, and raises ${counted(falseAlarms, "false alarm")}.`;
  const right = `${percent(precision)} of its ${name} answers are right`;
  return `It finds ${count(found)} of the ${its}, with ${counted(falseAlarms, "false alarm")}, so ${right}.`;
}
