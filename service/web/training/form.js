// The form that starts a job. It stays as it was left.

import { call } from "../core/api.js";
import { Check, Field, Fold, Form } from "../core/forms.js";
import { useDatasetChoices } from "../core/list.js";
import { Some } from "../core/parts.js";
import { go, html, useMemo, useStore } from "../core/view.js";
import { allowed, CHOICES, draftOf, familyOf, fieldsFor, judges, specOf } from "./spec.js";

const FIRST = ["positive", "name", "max_seconds"];
const OF_TABLES = /^(weight|weight_counts|missing|text\..*|validation\.(group|time))$/;
const COLUMN_FIELDS = ["weight", "validation.group", "validation.time"];
const MOST_CLASSES_OFFERED = 20;
// A field that none of these names goes in the last.
const GROUPS = {
  "The model": (group, family) => [family.name, ...CHOICES, "lambda", "C", "search"].includes(group),
  "Held-out rows": (group) => group === "validation",
  "Probabilities and decisions": (group) =>
    ["calibrate", "threshold", "costs", "guarantee", "class_weight"].includes(group),
  "Rows and features": (group) =>
    ["weight", "weight_counts", "scale", "missing", "calendar", "outliers", "text", "image"].includes(group),
  "Everything else": () => true,
};

export function TrainingForm({ dataset, capabilities, rows, correction }) {
  const [own, isTable, datasets] = [draftOf(dataset.id), dataset.kind === "table", useDatasetChoices()];
  const [draft, names] = [useStore(own), useMemo(() => dataset.columns.map(({ name }) => name), [dataset])];
  const family = familyOf(capabilities, draft.model) ?? capabilities.families.find(({ compares }) => compares);
  const target = names.includes(draft.target) ? draft.target : names.at(-1);
  const left = new Set(draft.ignore);
  const ignore = names.filter((name) => left.has(name) && name !== target);
  const fields = fieldsFor(capabilities, family).filter(({ name }) => isTable || !OF_TABLES.test(name));
  const offers = allowed(capabilities, family.name, draft);

  function change(name, value) {
    const next = { ...own.get(), [name]: value };
    if (name === "target") next.positive = "";
    if (name === "model" || CHOICES.includes(name)) {
      const still = allowed(capabilities, next.model ?? family.name, next);
      for (const each of CHOICES) if (!still[each].includes(next[each])) next[each] = "";
    }
    own.set(next);
  }
  async function submit() {
    // Every model gets figures on rows that it did not see. Out-of-bag figures are of that kind.
    const start = {
      model: family.name,
      ...(isTable && { target, ignore }),
      ...(!family.out_of_bag && { validation: {} }),
    };
    judges.add(draft["validation.dataset_id"]);
    const train = (id) => call("train", { json: { dataset_id: id, ...start, ...specOf(draft, fields) } });
    const job = await (correction.current ? correction.current(train) : train(dataset.id));
    if (job) go(`jobs/${job.id}`);
  }
  const bound = (name, value = draft[name] ?? "") => ({
    name,
    value,
    onInput: (event) => change(name, event.target.value),
  });
  function control({ name, words, isClosed, usual, hint }) {
    const byDefault = usual == null ? "auto" : String(usual);
    const listed = (values) => ({
      choices: [["", byDefault], ...new Set([...values, draft[name]].filter((each) => each && each !== byDefault))],
    });
    let kind = isClosed
      ? listed(offers[name] ?? words)
      : { placeholder: usual == null ? "" : byDefault, offers: words.length ? words : undefined };
    if (COLUMN_FIELDS.includes(name)) kind = { offers: names.slice(0, 200) };
    if (name === "validation.dataset_id") kind = { choices: [["", "none"], ...datasets] };
    if (name === "lambda") kind.placeholder = "auto";
    return html`<${Field} key=${name} label=${name} hint=${hint} ...${kind} ...${bound(name)} />`;
  }
  const groupOf = ({ name }) => Object.keys(GROUPS).find((title) => GROUPS[title](name.split(".")[0], family));
  function group(title) {
    const members = fields.filter((field) => !FIRST.includes(field.name) && groupOf(field) === title);
    const changed = members.filter(({ name }) => draft[name]).length;
    return html`<${Fold} title=${changed ? `${title} (${changed} set)` : title} open=${draft.isUnfolded && changed > 0}><div class="fields">${members.map(control)}</div><//>`;
  }
  const classes = [
    ...new Set(
      rows
        .map((row) => row[target ?? "label"])
        .filter((label) => label != null)
        .map(String),
    ),
  ];
  const hasTags = dataset.columns.some(({ name, type }) => name === target && type === "tags");
  const pick = (name) => html`<${Check} key=${name} label=${name} checked=${left.has(name)}
    onInput=${({ target: box }) => change("ignore", box.checked ? [...left, name] : [...left].filter((each) => each !== name))} />`;
  const modelHint = family.compares ? "Tries the other families, and blends the best." : family.missing_library;
  return html`<${Form} submit=${submit}>
    <div class="fields">
      ${isTable && html`<${Field} label="Column to predict" choices=${names} ...${bound("target", target)} />`}
      ${
        ((classes.length <= 2 && !hasTags) || draft.positive) &&
        html`<${Field} label="Class of interest" offers=${classes.slice(0, MOST_CLASSES_OFFERED)}
        placeholder="auto" hint="Of two classes, the one to find." ...${bound("positive")} />`
      }
      <${Field} label="Model" choices=${capabilities.families.map(({ name }) => name)} hint=${modelHint} ...${bound("model", family.name)} />
      <${Field} label="Time limit, in seconds" placeholder="3600" ...${bound("max_seconds")} />
      <${Field} label="Name" placeholder="optional" ...${bound("name")} />
    </div>
    ${
      isTable &&
      html`<${Fold} title=${ignore.length ? `Columns to leave out (${ignore.length} picked)` : "Columns to leave out"}>
      <${Some} items=${names.filter((name) => name !== target)} nameOf=${String} size=${40} noun="columns to leave out">${(
        some,
      ) => html`<div class="fields">${some.map(pick)}</div>`}
      <//>
    <//>`
    }
    <${Fold} title="Options" open=${draft.isUnfolded}>${Object.keys(GROUPS).map(group)}<//>
    <div class="row"><button class="main">Train</button><button type="button" onClick=${() => own.set({})}>Reset the form</button></div>
  <//>`;
}
