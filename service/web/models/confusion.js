// Which classes a model takes for which.

import { count, percent, sum } from "../core/format.js";
import { Card, Some, Table } from "../core/parts.js";
import { html, useMemo } from "../core/view.js";

const MOST_IN_A_MATRIX = 12;

function Matrix({ classes, evaluation: { confusion, recall } }) {
  const cell = (truth) => (rows, answer) => {
    const depth = rows ? 0.08 + (0.3 * rows) / sum(confusion[truth]) : 0;
    const background = `rgb(${truth === answer ? "28 138 85" : "197 55 44"} / ${depth})`;
    return html`<span class="heat" style=${{ background }}>${count(rows)}</span>`;
  };
  const rows = classes.map((label, truth) => [
    html`<b>${String(label)}</b>`,
    ...confusion[truth].map(cell(truth)),
    percent(recall[truth]),
  ]);
  const header = ["True\u00a0↓ answer\u00a0→", ...classes.map(String), "Recall"];
  return html`<div class="matrix"><${Table} label="Confusion matrix" header=${header} rows=${rows} /></div>`;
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
  const header = [support ? "Tag" : "Class", "Rows", "Recall", "Precision", ...(support ? [] : ["Most taken for"])];
  const noun = support ? "tags" : "classes";
  const table = (some) => html`<${Table} label="Mistakes by ${noun}" header=${header} rows=${some.map(cells)} />`;
  return html`<${Some} items=${worstFirst} size=${10} noun=${noun} nameOf=${(at) => classes[at]}>${table}<//>`;
}

export function Confusion(props) {
  const { classes, evaluation } = props;
  if (evaluation.support || classes.length > MOST_IN_A_MATRIX) {
    const title = `Mistakes by ${evaluation.support ? "tag" : "class"}`;
    return html`<${Card} title=${title} note="The hardest come first."><${ByClass} ...${props} /><//>`;
  }
  const note = "How many rows of each class got each answer. Recall is the share that got the right one.";
  return html`<${Card} title="Confusion matrix" note=${note} tone=${classes.length > 5 ? "wide" : ""}>
    <${Matrix} ...${props} />
  <//>`;
}
