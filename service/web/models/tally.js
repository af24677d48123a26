// An evaluation's counts for one class against the rest.

import { sum } from "../core/format.js";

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
