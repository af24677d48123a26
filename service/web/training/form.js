// The form that starts a job: a target and Train, with the rest folded away.

import { call } from "../core/api.js";
import { count } from "../core/format.js";
import { Check, Field, Fold, Form } from "../core/forms.js";
import { useDatasetChoices } from "../core/list.js";
import { go, html, useRef, useStore } from "../core/view.js";
import { isPending, judges } from "../datasets/corrections.js";
import { classesOf, useClasses } from "./classes.js";
import { Control } from "./controls.js";
import { chooseType, draftOf, revise } from "./draft.js";
import { formOf, specOf, targetOf } from "./spec.js";

const setIn = (controls) => controls.filter(({ isSet }) => isSet).length;
const titled = (title, set) => (set ? `${title} (${set} set)` : title);
const namesOf = ({ columns }) => JSON.stringify(columns.map(({ name }) => name));

function Question({ question: { title, note, controls }, form, change }) {
  const control = (each) =>
    html`<${Control} key=${each.key} control=${each} form=${form} change=${(value) => change(each.key, value)} />`;
  return html`<${Fold} title=${titled(title, setIn(controls))} open=${setIn(controls) > 0}>
    ${note && html`<p class="faint">${note}</p>`}
    <div class="fields">${controls.map(control)}</div>
  <//>`;
}

function aboutTarget({ hasTags, classes }) {
  if (hasTags) return "Each row gets any number of tags.";
  if (!classes?.length) return undefined;
  if (classes.length === 1) return "It has only one value.";
  return classes.length < 1000 ? `It has ${count(classes.length)} classes.` : "It has 1,000 values or more.";
}

function Target({ form, change }) {
  const { dataset, target, hasTags } = form;
  const mayBeTags = hasTags || form.sampled(target).some((cell) => /\||^\[.*\]$/.test(cell));
  const wereTags = dataset.columns.some(({ name, type }) => name === target && type === "tags");
  return html`<div class="target">
    <${Field} label="Column to predict" name="target" choices=${dataset.columns.map(({ name }) => name)}
      hint=${aboutTarget(form)} value=${target} onInput=${(event) => change("target", event.target.value)} />
    ${
      (mayBeTags || wereTags) &&
      html`<${Check} label="A cell may list several tags, as in billing|refund" checked=${hasTags}
        onInput=${() => chooseType(dataset.id, target, hasTags ? "category" : "tags")} />`
    }
  </div>`;
}

// Gives the job, or null if the user left before it could start. `last` remembers a request that got no answer.
async function start({ dataset: shown, capabilities, settle }, last) {
  const dataset = await settle().catch((error) => {
    throw new Error(`Nothing was trained, since the table could not be read again. ${error.message}`);
  });
  if (!dataset) return null;
  if (namesOf(dataset) !== namesOf(shown)) {
    throw new Error("The table now has other columns. Check the column to predict, and press Train again.");
  }
  const draft = draftOf(dataset.id).get();
  const classes = await classesOf(dataset, targetOf(dataset, draft));
  if (draft !== draftOf(dataset.id).get()) return start({ dataset, capabilities, settle }, last);
  const spec = specOf(formOf(draft, { dataset, capabilities, classes }));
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
  const classes = useClasses(dataset, targetOf(dataset, draft));
  const datasets = useDatasetChoices();
  const element = useRef();
  const last = useRef({});
  const starting = useRef();
  const form = formOf(draft, { dataset, capabilities, classes, rows, datasets });
  const questions = form.questions.filter(({ controls, note }) => controls.length || note);
  const set = setIn(questions.flatMap(({ controls }) => controls));

  function change(key, value) {
    revise(dataset.id, { settings: { ...draftOf(dataset.id).get().settings, [key]: value } });
  }
  function reset() {
    revise(dataset.id, { settings: { target: form.target } });
    element.current.dispatchEvent(new Event("input", { bubbles: true })); // which clears a refusal
  }
  async function submit() {
    starting.current ??= start({ dataset, capabilities, settle }, last.current).finally(() => {
      starting.current = null;
    });
    const job = await starting.current;
    if (job && element.current) go(`jobs/${job.id}`);
  }

  const fold = (each) => html`<${Question} key=${each.title} question=${each} form=${form} change=${change} />`;
  return html`<${Form} submit=${submit}>
    <div class="training" ref=${element}>
      ${form.isTable && html`<${Target} form=${form} change=${change} />`}
      <${Fold} title=${titled("Options", set)} open=${set > 0}>
        ${questions.map(fold)}
        <button type="button" onClick=${reset}>Reset the options</button>
      <//>
      <div class="row">
        <button class="main">Train</button>
        ${isPending(dataset, draft) && html`<span class="faint">Your corrections of the table are stored first.</span>`}
      </div>
    </div>
  <//>`;
}
