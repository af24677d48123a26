// The form that starts a job: a target and Train, with the rest folded away.

import { call } from "../core/api.js";
import { count, counted } from "../core/format.js";
import { Check, Field, Fold, Form } from "../core/forms.js";
import { useDatasetChoices } from "../core/list.js";
import { areEqual, go, html, useRef, useStore } from "../core/view.js";
import { isPending, judges } from "../datasets/corrections.js";
import { labelsOf, useLabels } from "./classes.js";
import { Control } from "./controls.js";
import { chooseType, draftOf, revise } from "./draft.js";
import { formOf, specOf, targetOf } from "./spec.js";

const setIn = (controls) => controls.filter(({ isSet }) => isSet).length;
const titled = (title, set) => (set ? `${title} (${set} set)` : title);
const namesOf = ({ columns }) => columns.map(({ name }) => name);
const spellings = (classes) => classes?.map(({ label }) => String(label));
const controlsOf = ({ questions }) => questions.flatMap(({ controls }) => controls);

function Question({ question: { title, note, controls }, form, change }) {
  const control = (each) =>
    html`<${Control} key=${each.key} control=${each} form=${form} change=${(value) => change(each.key, value)} />`;
  return html`<${Fold} title=${titled(title, setIn(controls))} open=${setIn(controls) > 0}>
    ${note && html`<p class="faint">${note}</p>`}
    <div class="fields">${controls.map(control)}</div>
  <//>`;
}

function aboutTarget(hasTags, labels) {
  if (hasTags) return "Each row gets any number of tags.";
  if (!labels?.items.length) return undefined;
  if (labels.next) return `It has over ${counted(labels.items.length, "value")}.`;
  return labels.items.length === 1 ? "It has only one value." : `It has ${count(labels.items.length)} classes.`;
}

function Target({ form, labels, change }) {
  const { dataset, target, hasTags } = form;
  const mayBeTags = hasTags || form.sampled(target).some((cell) => /\||^\[.*\]$/.test(cell));
  const wereTags = dataset.columns.some(({ name, type }) => name === target && type === "tags");
  return html`<div class="target">
    <${Field} label="Column to predict" name="target" choices=${namesOf(dataset)}
      hint=${aboutTarget(hasTags, labels)} value=${target} onInput=${(event) => change("target", event.target.value)} />
    ${
      (mayBeTags || wereTags) &&
      html`<${Check} label="A cell may list several tags, as in billing|refund" checked=${hasTags}
        onInput=${() => chooseType(dataset.id, target, hasTags ? "category" : "tags")} />`
    }
  </div>`;
}

// Gives the job, or null if the user left before it could start. `last` remembers a request that got no answer.
async function start(shown, settle, last) {
  const dataset = await settle().catch((error) => {
    throw new Error(`Nothing was trained, since the table could not be read again. ${error.message}`);
  });
  if (!dataset) return null;
  if (!areEqual(namesOf(dataset), namesOf(shown.dataset))) {
    throw new Error("The table now has other columns. Check the column to predict, and press Train again.");
  }
  const draft = draftOf(dataset.id).get();
  const classes = (await labelsOf(dataset, targetOf(dataset, draft)))?.items;
  if (draft !== draftOf(dataset.id).get()) return start(shown, settle, last);
  // As categories, 2 and 10 change places, and a monotone column would act the other way.
  const namesClasses = controlsOf(shown).some(({ isOfTarget, isSet }) => isOfTarget && isSet);
  if (namesClasses && shown.classes && !areEqual(spellings(classes), spellings(shown.classes))) {
    throw new Error("The classes have changed. Check the options that name them, and press Train again.");
  }
  const spec = specOf(formOf(draft, { dataset, capabilities: shown.capabilities, classes }));
  judges.add(spec.validation?.dataset_id);
  // If only the answer was lost, the same key gives the same job.
  if (last.spec !== JSON.stringify(spec)) {
    last.spec = JSON.stringify(spec);
    last.key = crypto.getRandomValues(new Uint32Array(4)).join("-");
  }
  return call("train", { json: spec, headers: { "Idempotency-Key": last.key } }).catch((error) => {
    throw Object.assign(error, { field: error.message.match(/^(?:The )?(search|encoder)\b/)?.[1] });
  });
}

// `settle` stores any corrections of the table, and gives the dataset that results.
export function TrainingForm({ dataset, capabilities, rows, settle }) {
  const draft = useStore(draftOf(dataset.id));
  const labels = useLabels(dataset, targetOf(dataset, draft));
  const datasets = useDatasetChoices();
  const element = useRef();
  const last = useRef({});
  const starting = useRef();
  const form = formOf(draft, { dataset, capabilities, classes: labels?.items, rows, datasets });
  const questions = form.questions.filter(({ controls, note }) => controls.length || note);
  const set = setIn(controlsOf(form));

  function change(key, value) {
    revise(dataset.id, { settings: { ...draftOf(dataset.id).get().settings, [key]: value } });
  }
  const reset = () => revise(dataset.id, { settings: { target: form.target } });
  async function submit() {
    starting.current ??= start(form, settle, last.current).finally(() => {
      starting.current = null;
    });
    const job = await starting.current;
    if (job && element.current) go(`jobs/${job.id}`);
  }

  const fold = (each) => html`<${Question} key=${each.title} question=${each} form=${form} change=${change} />`;
  return html`<${Form} submit=${submit} about=${draft}>
    <div class="training" ref=${element}>
      ${form.isTable && html`<${Target} form=${form} labels=${labels} change=${change} />`}
      <${Fold} title=${titled("Options", set)} open=${set > 0}>
        ${questions.map(fold)}
        <button type="button" onClick=${reset}>Reset the options</button>
      <//>
      <div class="row">
        <button class="main">Train</button>
        ${isPending(dataset, draft) && html`<span class="faint">Your corrections will be applied first.</span>`}
      </div>
    </div>
  <//>`;
}
