// How far some rows have moved from a model's training rows.

import { count, number, percent } from "../core/format.js";
import { Badge, Card, Some, Table, Warnings } from "../core/parts.js";
import { html } from "../core/view.js";

const [SMALL, LARGE] = [0.1, 0.25]; // of the population stability index
const HEADER = ["Column", "Verdict", "Index", "Missing", "Missing in training", "In a new category"];

// Few rows give a high index by chance, so only the server's test may call a column moved.
function Move({ psi, drifted }) {
  if (!drifted) return html`<${Badge}>${psi < SMALL ? "steady" : "within chance"}<//>`;
  return psi > LARGE ? html`<${Badge} tone="bad">moved far<//>` : html`<${Badge} tone="caution">moved<//>`;
}

const cells = (each) => [
  String(each.column),
  html`<${Move} ...${each} />`,
  number(each.psi),
  ...[each.missing, each.training_missing, each.unseen].map(percent),
];

// `drift` is the reply of a model's drift route.
export function Drift({ drift: { rows, columns, predictions, warnings } }) {
  const moved = columns.filter(({ drifted }) => drifted);
  const movedFirst = [...moved, ...columns.filter(({ drifted }) => !drifted)];
  const title =
    moved.length === 0
      ? "No column has moved beyond chance"
      : `${count(moved.length)} of ${count(columns.length)} columns ${moved.length === 1 ? "has" : "have"} moved`;
  return html`<${Card} title=${title} tone="verdict ${moved.length > 0 ? "caution" : ""}">
    <p>These ${count(rows)} rows were compared with the training rows. The index (PSI) says how far a column's
      ${" "}values have shifted. It counts as moved if that is ${SMALL} or more, and more than chance explains.</p>
    <p>The model's own scores have an index of ${number(predictions.psi)}, which is not tested against chance.</p>
    <${Warnings} list=${warnings} />
    <${Some} items=${movedFirst} size=${15} noun="columns" nameOf=${({ column }) => column}>
      ${(some) => html`<${Table} stacked label="Drift" header=${HEADER} rows=${some.map(cells)} />`}
    <//>
  <//>`;
}
