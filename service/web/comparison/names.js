// Naming entries by what differs between them.

import { asked, number, shortId, spaced } from "../core/format.js";
import { areEqual } from "../core/view.js";
import { groupsOf, usedSpec } from "./entries.js";

const USUAL_PARTS = 2; // settings in a name. It gets more only if it needs them to be distinct
const LONGEST = 40; // characters of a value in a name

// Any other setting is called by its own words. These come first in a name.
const WORDS = new Map([
  ["model", "model"],
  ["dataset_id", "trained on"],
  ["solver", "solver"],
  ["loss", "loss"],
  ["penalty", "penalty"],
  ["lambda", "λ"],
  ["ignore", "without"],
  ["use", "keeping"],
  ["epsilon", "ε"],
  ["max_seconds", "seconds allowed"],
  ["max_epochs", "epoch limit"],
  ["calibrate", "calibration"],
  ["threshold.recall", "recall goal"],
  ["threshold.precision", "precision goal"],
  ["validation.dataset_id", "validated on"],
  ["validation.group", "grouped by"],
  ["validation.time", "in order of"],
  ["validation.folds", "folds"],
  ["validation.fraction", "held-out share"],
  ["validation.metric", "tuned for"],
  ["guarantee.error_rate", "guaranteed error rate"],
  ["guarantee.recall", "guaranteed recall"],
]);
const HAVE_USERS_KEYS = ["class_weight", "costs", "reference", "search", "metadata"];
const SHARES = /^(threshold|guarantee)\.|^validation\.fraction$/; // which the form takes in percent
const BESIDE_THE_SETTINGS = ["name", "model", "dataset_id", "target"];

const shortened = (text) => (text.length > LONGEST ? `${text.slice(0, LONGEST - 1)}…` : text);
export const wordsFor = (setting) => WORDS.get(setting) ?? spaced(setting);

function spelt(value) {
  if (typeof value === "number") return Number.isSafeInteger(value) ? String(value) : number(value, 6);
  if (typeof value === "boolean") return value ? "on" : "off";
  if (Array.isArray(value)) return value.map(spelt).join(", ");
  if (value === null || typeof value !== "object") return String(value);
  return Object.entries(value)
    .map(([name, own]) => `${name}: ${spelt(own)}`)
    .join("; ");
}

function speltCosts(costs) {
  const mistakes = ([truth, own]) =>
    Object.entries(own).map(([answer, cost]) => `${cost} if ${truth} is taken for ${answer}`);
  return Object.entries(costs).flatMap(mistakes).join("; ");
}

// `schema` is the spec's.
function defaultOf(setting, schema) {
  const [name, own] = setting.split(".");
  const field = schema.properties[name];
  return own ? field.anyOf?.find(({ properties }) => properties)?.properties[own]?.default : field.default;
}

// By dotted name, without those that are not set.
export function settingsOf(spec) {
  const pairs = Object.entries(spec).flatMap(([name, value]) => {
    const isGroup = value?.constructor === Object && !HAVE_USERS_KEYS.includes(name);
    return isGroup ? Object.entries(value).map(([own, each]) => [`${name}.${own}`, each]) : [[name, value]];
  });
  return new Map(pairs.filter(([, value]) => value != null));
}

function withoutDefaults(settings, schema) {
  const isChosen = ([setting, value]) => value !== "auto" && !areEqual(value, defaultOf(setting, schema));
  return new Map([...settings].filter(isChosen));
}

// Each setting that is not the same for all, with a text for each, which is empty where it is not set.
export function differences(all, datasetName) {
  const settings = new Set([...WORDS.keys(), ...all.flatMap((own) => [...own.keys()])]);
  function texts(setting) {
    const values = all.map((own) => own.get(setting));
    return values.map((value) => {
      if (value == null) return "";
      if (setting.endsWith("dataset_id")) return datasetName(value);
      if (SHARES.test(setting) && typeof value === "number") return asked(value);
      if (setting === "costs") return speltCosts(value);
      if (setting === "ignore") return spelt(value.filter((column) => !values.every((own) => own?.includes(column))));
      return ["solver", "loss", "penalty", "validation.metric"].includes(setting) ? spaced(value) : spelt(value);
    });
  }
  return [...settings].map((setting) => [setting, texts(setting)]).filter(([, own]) => new Set(own).size > 1);
}

// The parts of each name, for entries of one family, target and dataset. What was asked for names them best, since
// what a job then chose, such as λ, differs with it. A model without its job knows only what was used.
function settingParts(kin, datasetName, schema) {
  const specs = kin.every(({ job }) => job) ? kin.map(({ job }) => job.spec) : kin.map(usedSpec);
  const parts = kin.map(() => []);
  const chosen = specs.map((spec) => withoutDefaults(settingsOf(spec), schema));
  for (const [setting, texts] of differences(chosen, datasetName)) {
    if (BESIDE_THE_SETTINGS.includes(setting)) continue;
    const hasTwin = parts.map((own, at) =>
      parts.some((other, place) => areEqual(own, other) && texts[place] !== texts[at]),
    );
    const words = wordsFor(setting.replace(`${specs[0].model}.`, ""));
    texts.forEach((text, at) => {
      const isWanted = hasTwin[at] || parts[at].length < USUAL_PARTS;
      if (text && isWanted) parts[at].push(`${words} ${shortened(text)}`);
    });
  }
  return parts;
}

// The entries, each with a `name` that no other has.
export function named(entries, datasetName, schema) {
  const askedSpec = ({ job, model }) => (job ?? model).spec;
  const varies = (field) => new Set(entries.map((entry) => askedSpec(entry)[field])).size > 1;
  function lead(entry) {
    const { model, target, dataset_id: dataset } = askedSpec(entry);
    const isOtherTarget = (spec) => spec.dataset_id === dataset && spec.target !== target;
    return [
      model,
      entries.map(askedSpec).some(isOtherTarget) && `predicting ${shortened(target ?? "labels")}`,
      varies("dataset_id") && `trained on ${datasetName(dataset)}`,
    ];
  }
  // An unfinished job knows only what was asked, which cannot be set against what a model without a job used.
  const haveJobs = entries.every(({ job }) => job);
  const kinOf = (entry) => [lead(entry), haveJobs || Boolean(entry.model)];
  const names = new Map();
  for (const kin of groupsOf(entries, (one, other) => areEqual(kinOf(one), kinOf(other)))) {
    settingParts(kin, datasetName, schema).forEach((parts, at) => {
      const entry = kin[at];
      const own = varies("name") && askedSpec(entry).name?.trim();
      const all = [...lead(entry), ...parts, entry.model?.imported_from && "imported"].filter(Boolean).join(", ");
      names.set(entry, own ? `${shortened(own)}: ${all}` : all);
    });
  }
  return entries.map((entry) => {
    const name = names.get(entry);
    const isShared = entries.some((other) => other !== entry && names.get(other) === name);
    return { ...entry, name: isShared ? `${name} · ${shortId(entry.id)}` : name };
  });
}
