// An evaluation's counts for one class against the rest.

import { count, counted, percent, quoted, sum } from "../core/format.js";

export function tally({ confusion, recall, precision }, classes, label) {
  const at = classes.indexOf(label);
  const [rows, found] = [sum(confusion[at]), confusion[at][at]];
  return {
    label,
    rows,
    others: sum(confusion.map(sum)) - rows,
    found,
    falseAlarms: sum(confusion.map((answers) => answers[at])) - found,
    recall: recall[at],
    precision: precision[at],
  };
}

export function finds({ label, rows, found, falseAlarms, precision }) {
  const [name, its] = [quoted(label), counted(rows, `${quoted(label)} row`)];
  if (found + falseAlarms === 0) return `It never answers ${name}, so it finds none of the ${its}.`;
  if (!found) return `It finds none of the ${its}, and raises ${counted(falseAlarms, "false alarm")}.`;
  const right = `${percent(precision)} of its ${name} answers are right`;
  return `It finds ${count(found)} of the ${its}, with ${counted(falseAlarms, "false alarm")}, so ${right}.`;
}

// With tags, each pair of a row and a tag counts as a row.
export function tallyOfTags({ rows, support, recall, micro_f1: f1 }) {
  const given = sum(support);
  const found = Math.round(sum(support.map((total, at) => total * (recall[at] ?? 0))));
  const answered = f1 ? Math.round((2 * found) / f1) - given : null;
  return {
    rows: given,
    others: rows * support.length - given,
    found,
    recall: given ? found / given : null,
    precision: answered ? found / answered : null,
  };
}
