// The API's Comparison: models judged on the same rows, each against the first.

import { count, counted, listed, METRICS, metricHeading, metricName, quoted, range, signed } from "../core/format.js";
import { Intervals } from "../core/intervals.js";
import { Badge, Warnings } from "../core/parts.js";
import { html } from "../core/view.js";

const VERDICTS = { better: ["good", "better"], worse: ["bad", "worse"], undecided: ["", "too close to call"] };

// The server's messages speak of models by their ids, which `names` maps to their names.
export function withNames(message, names) {
  return message.replace(/"?(model_[0-9a-f]{20})"?/g, (whole, id) => (names.has(id) ? quoted(names.get(id)) : whole));
}

export function Difference({ difference: { metric, value, interval } }) {
  const [times, unit] = metric === "error_rate" ? [100, " points"] : [1, ""];
  const show = (each) => signed(times * each);
  return html`<b>${show(value)}${unit}</b> (${range(interval, show)})`;
}

function conclusion([, ...others], [first, ...names]) {
  const having = (verdict) => names.filter((_, at) => others[at].verdict === verdict).map(quoted);
  const [better, worse] = [having("better"), having("worse")];
  const list = (some) => `${listed(some)} ${some.length > 1 ? "are" : "is"}`;
  if (better.length) return `${list(better)} clearly better than “${first}”.`;
  if (worse.length === names.length) return `${list(worse)} clearly worse than “${first}”.`;
  if (worse.length) return `None is clearly better than “${first}”, and ${list(worse)} worse.`;
  return `On these rows, none is clearly better or worse than “${first}”.`;
}

function RowsUsed({ comparison: { rows, seen_rows: seen, unlabelled_rows: unlabelled }, source }) {
  const parts = [
    `Judged on the same ${count(rows)} rows of ${source}.`,
    seen === 0 && "No row is known to have been seen in training.",
    seen > 0 && `That leaves out ${counted(seen, "row")} whose values or group a model saw in training.`,
    unlabelled > 0 && `The test skipped ${counted(unlabelled, "row")} without a label.`,
  ];
  return html`<p>${parts.filter(Boolean).join(" ")}</p>`;
}

// `names` are the models', in the reply's order. `source` says where the rows are from.
export function PairedResult({ comparison, names, source }) {
  const { models, warnings } = comparison;
  const { metric } = models[0].difference;
  // Only a model with costs of its own has a mean cost.
  const figures = metric === "cost" ? ["error_rate"] : [...new Set([metric, "error_rate"])];
  function row({ model_id: id, evaluation, difference, verdict }, at) {
    const name = html`<a href="#/models/${id}">${names[at]}</a>`;
    const own = figures.map((each) => METRICS[each].show(evaluation?.[each]));
    if (at === 0) return { name, estimate: 0, text: "–", cells: ["the reference", ...own] };
    const [tone, word] = VERDICTS[verdict];
    const cells = [html`<${Badge} tone=${tone}>${word}<//>`, ...own];
    const text = html`<${Difference} difference=${difference} />`;
    return { name, estimate: difference.value, interval: difference.interval, text, cells };
  }
  const header = ["Model", `Difference in ${metricName(metric)}`, "Verdict", ...figures.map(metricHeading)];
  const byId = new Map(models.map(({ model_id: id }, at) => [id, names[at]]));
  return html`
    <p><b>${conclusion(models, names)}</b></p>
    <${RowsUsed} comparison=${comparison} source=${source} />
    <${Warnings} list=${warnings.map((each) => ({ ...each, message: withNames(each.message, byId) }))} />
    <${Intervals} label="Differences on the same rows" header=${header} rows=${models.map(row)} reference=${0}
      caption="${metric === "auc" ? "Right" : "Left"} of the dashed line is better"
      percent=${metric === "error_rate"} />
    <p class="faint">The intervals are at 95%${models.length > 2 && ", for all the models at once"}.</p>`;
}
