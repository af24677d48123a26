// Which classes a model takes for which.

import { count, percent } from "../core/format.js";
import { Card, Some, Table } from "../core/parts.js";
import { html, useMemo } from "../core/view.js";

const MOST_IN_A_MATRIX = 12;
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

function Matrix({ classes, evaluation: { confusion, recall } }) {
  const cell = (truth) => (rows, answer) => {
    const depth = rows ? 0.08 + (0.3 * rows) / sum(confusion[truth]) : 0;
    return html`<span class="heat" style=${{ background: `rgb(${truth === answer ? "28 138 85" : "197 55 44"} / ${depth})` }}>${count(rows)}</span>`;
  };
  const rows = classes.map((label, truth) => [
    html`<b>${String(label)}</b>`,
    ...confusion[truth].map(cell(truth)),
    percent(recall[truth]),
  ]);
  return html`<div class="matrix"><${Table} label="Confusion matrix" header=${["True\u00a0↓ answer\u00a0→", ...classes.map(String), "Found"]} rows=${rows} /></div>`;
}

function ByClass({ classes, evaluation: { confusion, support, precision, recall } }) {
  const worstFirst = useMemo(
    () => classes.map((_, at) => at).sort((one, other) => (recall[one] ?? 2) - (recall[other] ?? 2)),
    [recall],
  );
  function cells(truth) {
    const figures = [
      String(classes[truth]),
      count(support?.[truth] ?? sum(confusion[truth])),
      percent(recall[truth]),
      percent(precision[truth]),
    ];
    if (support) return figures;
    const mistakes = confusion[truth].with(truth, 0);
    const most = Math.max(...mistakes);
    return [...figures, most ? `${classes[mistakes.indexOf(most)]} (${most})` : "–"];
  }
  const header = support
    ? ["Tag", "Rows", "Found", "Precision"]
    : ["Class", "Rows", "Found", "Precision", "Most taken for"];
  return html`<${Some} items=${worstFirst} size=${10} noun=${support ? "tags" : "classes"} nameOf=${(at) => classes[at]}>${(
    some,
  ) => html`<${Table} label=${support ? "Tags" : "Classes"} header=${header} rows=${some.map(cells)} />`}
  <//>`;
}

export function Confusion(props) {
  const { length } = props.classes;
  if (props.evaluation.support)
    return html`<${Card} title="Mistakes by tag" note="The hardest tags come first."><${ByClass} ...${props} /><//>`;
  if (length > MOST_IN_A_MATRIX)
    return html`<${Card} title="Mistakes by class" note="The hardest classes come first."><${ByClass} ...${props} /><//>`;
  return html`<${Card} title="Confusion matrix" note="How many rows of each class got each answer." tone=${length > 5 ? "wide" : ""}><${Matrix} ...${props} /><//>`;
}
