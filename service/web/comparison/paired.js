// The API's Comparison: models judged on the same rows, each against the first.

import { count, number, percent } from "../core/format.js";
import { Badge, Table, Warnings } from "../core/parts.js";
import { html } from "../core/view.js";

export const METRICS = { log_loss: "log loss", error_rate: "error rate", auc: "AUC", cost: "mean cost" };
const VERDICTS = { better: ["good", "better"], worse: ["bad", "worse"], undecided: ["", "too close to call"] };

// The server's messages speak of ids and of the request's fields.
const PHRASES = [
  ["give a `label_map`", "match the labels"],
  ["in `difference`, and are not in its `evaluation`", "in the difference, and are not in its own figures"],
  ["which log_loss does", "which the log loss does"],
  ["which auc does", "which the AUC does"],
  ["set `metric` to error_rate or cost", "judge by the error rate or the mean cost"],
];

// `names` maps the models' ids to their names.
export function inPlainWords(message, names) {
  const plain = PHRASES.reduce((text, [theirs, ours]) => text.replace(theirs, ours), message);
  return plain.replace(/"?(model_[0-9a-f]{20})"?/g, (whole, id) => (names.has(id) ? `“${names.get(id)}”` : whole));
}

function signed(value, metric) {
  const size = number(metric === "error_rate" ? 100 * Math.abs(value) : Math.abs(value));
  if (value === 0) return size;
  return value < 0 ? `−${size}` : `+${size}`;
}

function conclusion([, ...others], [first, ...names]) {
  const having = (verdict) => names.filter((_, at) => others[at].verdict === verdict).map((name) => `“${name}”`);
  const [better, worse] = [having("better"), having("worse")];
  const list = (some) => `${new Intl.ListFormat("en").format(some)} ${some.length > 1 ? "are" : "is"}`;
  if (better.length) return `${list(better)} better than “${first}”, beyond chance.`;
  if (worse.length) return `${list(worse)} worse than “${first}”, beyond chance.`;
  return `These rows cannot tell ${names.length > 1 ? "any other model" : `“${names[0]}”`} from “${first}”.`;
}

function RowsUsed({ comparison: { rows, seen_rows: seen, unlabelled_rows: unlabelled }, source }) {
  const parts = [
    `Judged on the same ${count(rows)} rows of ${source}.`,
    seen === 0 && "No row is known to have been seen in training.",
    seen > 0 && `${count(seen)} more were left out, since a model was trained on them or on their group.`,
    unlabelled > 0 && `${count(unlabelled)} were left out for lack of a label.`,
  ];
  return html`<p>${parts.filter(Boolean).join(" ")}</p>`;
}

// `names` are the models', in the reply's order. `source` says where the rows are from.
export function PairedResult({ comparison, names, source }) {
  const { models, warnings } = comparison;
  const { metric } = models[0].difference;
  const unit = metric === "error_rate" ? " points" : "";
  const own = [...new Set([metric, "error_rate", "log_loss", "auc"])].filter((name) =>
    models.some(({ evaluation }) => evaluation?.[name] != null),
  );
  function cells({ model_id: id, evaluation, difference: { value, interval }, verdict }, at) {
    const link = html`<a href="#/models/${id}">${names[at]}</a>`;
    const figure = (name) => (name === "error_rate" ? percent(evaluation?.[name]) : number(evaluation?.[name], 4));
    if (at === 0) return [link, "the reference", "–", ...own.map(figure)];
    const [tone, word] = VERDICTS[verdict];
    const range = interval.map((end) => signed(end, metric)).join(" to ");
    const difference = html`${signed(value, metric)}${unit}<small>${range}</small>`;
    return [link, html`<${Badge} tone=${tone}>${word}<//>`, difference, ...own.map(figure)];
  }
  const header = ["Model", "Verdict", `Difference in ${METRICS[metric]}`];
  header.push(...own.map((name) => METRICS[name][0].toUpperCase() + METRICS[name].slice(1)));
  const byId = new Map(models.map(({ model_id: id }, at) => [id, names[at]]));
  return html`
    <p><b>${conclusion(models, names)}</b></p>
    <${RowsUsed} comparison=${comparison} source=${source} />
    <${Warnings} list=${warnings.map((each) => ({ ...each, message: inPlainWords(each.message, byId) }))} />
    <${Table} stacked label="Differences on the same rows" header=${header} rows=${models.map(cells)} />
    <p class="faint">${metric === "auc" ? "Above" : "Below"} zero is better. Under each difference is its 95%
      interval${models.length > 2 && ", widened so that all of them hold at once"}.</p>`;
}
