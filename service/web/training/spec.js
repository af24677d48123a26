// From a draft to the form that it shows, from that form to a spec, and from a stored spec to a draft.

import { areEqual, go } from "../core/view.js";
import { columnsOf, revise } from "./draft.js";
import { nameKey, refuse, WORD } from "./kinds.js";
import { questionsOf } from "./questions/all.js";
import { familyOf, takes, valueAt, wordsOf } from "./schema.js";

export { familyOf };

const MOST_SAMPLED = 50;
const keyOf = ({ name, isOfTarget }, target) => (isOfTarget ? `${name} of ${nameKey(target ?? "")}` : name);

// Of a table. It is the last column at first.
export function targetOf(dataset, draft) {
  const columns = columnsOf(dataset, draft);
  const wanted = draft.settings.target ?? "";
  return columns.find(({ name }) => nameKey(name) === nameKey(wanted)) ?? columns.at(-1);
}

function wordChoices({ field, words, offers }, form) {
  const values = [...new Set([...Object.keys(words ?? {}), ...wordsOf(field).map(String)])];
  const offered = values.filter((word) => offers?.(word, form) ?? true).map((word) => [word, words?.[word] ?? word]);
  return field.usual === null ? [["", "Automatic"], ...offered] : offered;
}

function applies({ path, under, fits }, form) {
  if (path && path !== "model" && !takes(form.capabilities, form.family, path)) return false;
  if (under && !under.slice(1).includes(form.value(under[0]))) return false;
  return !fits || Boolean(fits(form));
}

// With everything about it settled, and with the `value` that it shows.
function settled(control, form, settings) {
  const own = { ...control, key: keyOf(control, form.target) };
  for (const part of ["empty", "initial", "choices", "cells"]) {
    if (typeof own[part] === "function") own[part] = own[part](form);
  }
  if (own.kind === WORD) own.choices ??= wordChoices(own, form);
  own.initial ??= own.kind.blank(own);
  const value = settings[own.key] ?? own.initial;
  own.value = own.kind.shown ? own.kind.shown(value, own) : value;
  own.isSet = !areEqual(own.value, own.initial);
  return own;
}

// The page draws this and the spec is made from it, so a control that is not shown has no say.
// `classes` are the target's labels, if they are known. `rows` are some of the dataset's, and `datasets` the others.
export function formOf(draft, { dataset, capabilities, classes, rows = [], datasets = [] }) {
  const questions = questionsOf(capabilities);
  const byName = new Map(questions.flatMap(({ controls }) => controls).map((control) => [control.name, control]));
  const shown = new Map();
  function control(name) {
    const own = byName.get(name);
    if (!shown.has(name)) shown.set(name, applies(own, form) ? settled(own, form, draft.settings) : null);
    return shown.get(name);
  }
  function sampled(column) {
    const cells = rows.filter((row) => Object.hasOwn(row, column)).map((row) => String(row[column] ?? ""));
    return [...new Set(cells)].filter(Boolean).slice(0, MOST_SAMPLED);
  }
  const target = targetOf(dataset, draft);
  const form = {
    dataset,
    capabilities,
    classes,
    datasets,
    isTable: dataset.kind === "table",
    target: target?.name,
    hasTags: target?.type === "tags",
    others: columnsOf(dataset, draft).filter(({ name }) => name !== target.name),
    sampled,
    value: (name) => control(name)?.value,
    isShown: (name) => Boolean(control(name)),
    drafted: (name) => draft.settings[name],
  };
  form.family = familyOf(capabilities, form.value("model"));
  form.questions = questions.map(({ title, note, controls }) => ({
    title,
    note: note?.(form),
    controls: controls.map(({ name }) => control(name)).filter(Boolean),
  }));
  return form;
}

// What has its default is left out.
export function specOf(form) {
  const spec = { dataset_id: form.dataset.id, target: form.target, model: form.family.name };
  for (const control of form.questions.flatMap(({ controls }) => controls)) {
    const value = control.kind.toSpec(control.value, control, form);
    if (value === undefined && control.isNeeded) throw refuse(control, "Choose one.");
    if (value === undefined || areEqual(value, control.field?.usual)) continue;
    const [top, inner] = control.place;
    spec[top] = inner ? { ...spec[top], [inner]: value } : value;
  }
  return spec;
}

function settingsOf(spec, capabilities) {
  const settings = { target: spec.target };
  const shown = new Map();
  for (const control of questionsOf(capabilities).flatMap(({ controls }) => controls)) {
    const [chooser, ...ways] = control.under ?? [];
    if (shown.has(chooser) && !ways.includes(shown.get(chooser))) continue;
    const value = control.read ? control.read(spec) : givenFor(control, spec);
    if (control.read) shown.set(control.name, value);
    if (value != null) settings[keyOf(control, spec.target)] = value;
  }
  return settings;
}

function givenFor({ path, field, kind }, spec) {
  const value = valueAt(spec, path);
  return value == null || areEqual(value, field.usual) ? undefined : kind.fromSpec(value);
}

// The spec is for the dataset as it is stored, so corrections that were not stored are dropped.
export function trainAgain(spec, capabilities) {
  const whole = { ...spec, model: spec.model ?? capabilities.spec.properties.model.default };
  revise(spec.dataset_id, { settings: settingsOf(whole, capabilities), types: [], reading: {} });
  go(`datasets/${spec.dataset_id}`);
}
