// Testing models on the same new rows.

import { call, found, useLoad } from "../core/api.js";
import { METRICS, metricName, quoted } from "../core/format.js";
import { Field, Form } from "../core/forms.js";
import { Card, Loaded } from "../core/parts.js";
import { areEqual, html, useKept } from "../core/view.js";
import { nameFields } from "../core/wording.js";
import { DataChooser, useDataChoice } from "../datasets/chooser.js";
import { LabelMatch, useLabelMatch } from "../scoring/label_match.js";
import { PairedResult, withNames } from "./paired.js";

nameFields({ metric: "Judge by" });

function metricsFor(reference, rivals) {
  const models = rivals.map(({ model }) => model);
  const offered = {
    log_loss: true,
    error_rate: true,
    auc: reference.classes.length === 2 && !reference.tags,
    cost: models.some(({ spec }) => spec.costs),
  };
  return Object.keys(offered)
    .filter((name) => offered[name])
    .map((name) => [name, metricName(name)]);
}

// Of a large reply, only what is shown is kept for Back and a reload.
function inBrief({ models, ...rest }) {
  const figures = (evaluation) => Object.fromEntries(Object.keys(METRICS).map((name) => [name, evaluation?.[name]]));
  return { ...rest, models: models.map((each) => ({ ...each, evaluation: figures(each.evaluation) })) };
}

// `entries` are those of `all` that have a rival, and `models` are theirs in full, with their classes.
function TrialForm({ all, entries, models, keptAs }) {
  const [chosen, choose] = useKept(`test of ${keptAs}`, {});
  const [last, keep] = useKept("last test of models", {});
  const first = entries.find(({ id }) => id === chosen.reference) ?? entries[0];
  const reference = models.find(({ id }) => id === first.model.id);
  const rivals = entries.filter((entry) => entry !== first && entry.model.spec.target === reference.spec.target);
  const tested = [first, ...rivals];
  const choice = useDataChoice(`rows for ${keptAs}`, reference.id);
  const match = useLabelMatch(reference);
  const metrics = metricsFor(reference, tested);
  const metric = metrics.find(([name]) => name === chosen.metric)?.[0];
  const names = new Map(tested.map(({ model, name }) => [model.id, name]));
  const request = (dataset_id) => ({ model_ids: [...names.keys()], dataset_id, metric });

  async function submit(_values, _button, again) {
    keep({});
    const id = await choice.datasetId(again);
    if (!id) return;
    const send = (label_map) => call("comparisons", { json: { ...request(id), label_map } });
    try {
      const [comparison, [dataset]] = await Promise.all([
        match.send(id, send),
        found("datasets", [id], { brief: true }),
      ]);
      keep({ request: request(id), comparison: inBrief(comparison), source: dataset.name });
    } catch (error) {
      throw Object.assign(error, { message: withNames(error.message, names) });
    }
  }
  const bound = (name) => ({ name, onInput: ({ target }) => choose({ ...chosen, [name]: target.value }) });
  const apart = all.filter(({ model }) => model.spec.target !== reference.spec.target).map(({ name }) => quoted(name));
  return html`
    <div onInput=${() => keep({})}><${Form} submit=${submit} about=${names.size}>
      <${DataChooser} choice=${choice} />
      <${LabelMatch} match=${match} datasetId=${choice.id} />
      <div class="row">
        <${Field} label="Compare each with" choices=${entries.map(({ id, name }) => [id, name])} value=${first.id}
          ...${bound("reference")} />
        <${Field} label="Judge by" choices=${[["", "automatic"], ...metrics]}
          value=${metric ?? ""} ...${bound("metric")} />
        <button class="main">Test them</button>
      </div>
      ${apart.length > 0 && html`<p class="faint">Left out, as they predict something else: ${apart.join("; ")}.</p>`}
    <//></div>
    <div aria-live="polite">${
      areEqual(last.request, request(choice.id)) &&
      html`<div class="answer">
        <${PairedResult} comparison=${last.comparison} names=${[...names.values()]} source=${last.source} />
      </div>`
    }</div>`;
}

// Each of the entries has a model.
export function Trial({ entries: all, keptAs }) {
  const hasRival = (entry) =>
    all.some((other) => other !== entry && other.model.spec.target === entry.model.spec.target);
  const ids = all.filter(hasRival).map(({ model }) => model.id);
  const state = useLoad(() => found("models", ids), [ids.join()]);
  if (!ids.length) return null;
  function form(models) {
    const entries = all.filter(({ model }) => models.some(({ id }) => id === model.id));
    return entries.length > 1 && html`<${TrialForm} all=${all} entries=${entries} models=${models} keptAs=${keptAs} />`;
  }
  return html`<${Card} title="Test them on new rows"
    note="A test on the same labelled rows tells real differences from luck. Rows seen in training are left out.">
    <${Loaded} state=${state}>${form}<//>
  <//>`;
}
