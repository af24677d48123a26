// The kinds of control. Each has a `view`, and turns what the control shows into a spec's value and back:
//
//   blank(control)            what it shows if the spec says nothing
//   shown(value, control)     what it shows of a draft's value, which may be from another target or family
//   toSpec(value, control)    undefined to say nothing; it throws if the value cannot be read
//   fromSpec(value, control)

import { wordsOf } from "./schema.js";

export const refuse = (control, message) => Object.assign(new Error(message), { field: control.name });
const isOffered = (value, { choices }) => choices.some(([each]) => each === value);

// The server takes these for spellings of one name.
export const nameKey = (name) => name.normalize().trim();

// Multiplying by 100 would turn 0.07 into 7.000000000000001.
function shifted(value, places) {
  const [digits, exponent] = value.toExponential().split("e");
  return Number(`${digits}e${Number(exponent) + places}`);
}

const percentText = (share) => String(shifted(share, 2));

// `form` is a JSON Schema. Its range is checked here, since the server's refusal would not speak in percent.
function numberIn(text, control, form, places = 0) {
  const isWhole = form.type === "integer";
  const value = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text.trim()) ? Number(text) : Number.NaN;
  if (!(isWhole ? Number.isSafeInteger(value) : Number.isFinite(value))) {
    throw refuse(control, isWhole ? "Give a whole number." : "Give a number, with a point before any decimals.");
  }
  const own = shifted(value, -places);
  const limits = [
    [own < form.minimum, "at least", form.minimum],
    [own <= form.exclusiveMinimum, "more than", form.exclusiveMinimum],
    [own > form.maximum, "at most", form.maximum],
    [own >= form.exclusiveMaximum, "less than", form.exclusiveMaximum],
  ];
  const [, words, limit] = limits.find(([isPassed]) => isPassed) ?? [];
  if (words) throw refuse(control, `Give ${words} ${shifted(limit, places)}.`);
  return own;
}

const numberForm = ({ field }) => field.forms.find(({ type }) => ["number", "integer"].includes(type));

// A control under a choice that needs it, such as the share of a goal, may not be left empty.
function typed(read, write) {
  const toSpec = (text, control) => (text.trim() || control.isNeeded ? read(text, control) : undefined);
  return { view: "text", blank: () => "", toSpec, fromSpec: write };
}

const TEXT = typed((text) => text, String);
export const NUMBER = typed((text, control) => {
  const word = wordsOf(control.field).find((each) => each === text.trim());
  return word ?? numberIn(text, control, numberForm(control));
}, String);
export const PERCENT = typed(
  (text, control) => numberIn(text.replace(/%\s*$/, ""), control, numberForm(control), 2),
  percentText,
);
export const NUMBERS = typed(
  (text, control) => {
    const parts = text.split(/[\s,x×]+/).filter(Boolean);
    return parts.map((part) => numberIn(part, control, control.field.forms[0].items));
  },
  (values) => values.join(" "),
);

export const CHECK = { view: "check", blank: ({ field }) => field.usual, toSpec: Boolean, fromSpec: Boolean };

// It says that a group of fields is present, even if each has its default.
export const SWITCH = {
  view: "check",
  blank: () => false,
  toSpec: (isOn) => (isOn ? {} : undefined),
  fromSpec: Boolean,
};

// One of a field's fixed values.
export const WORD = {
  view: "select",
  blank: ({ field }) => String(field.usual ?? ""),
  shown: (value, control) => (isOffered(value, control) ? value : control.initial),
  toSpec: (text, { field }) => wordsOf(field).find((word) => String(word) === text),
  fromSpec: String,
};

// It chooses which controls follow. `gives` has a value for each choice that needs none.
export const WAY = { ...WORD, blank: () => "", toSpec: (way, { gives }) => gives?.[way] };

// One of the user's names. One that is not offered stays in sight, for the server to judge.
export const NAME = { view: "name", blank: () => "", toSpec: (name) => name || undefined, fromSpec: String };

export const SEVERAL = {
  view: "checks",
  blank: () => [],
  shown(values, { choices }) {
    const picked = new Set(values.map(nameKey));
    return choices.map(([each]) => each).filter((each) => picked.has(nameKey(each)));
  },
  toSpec: (values) => (values.length ? values : undefined),
  fromSpec: (values) => values,
};

// Lines of `cells`, of which the first `keys` may not repeat. `join` makes the spec's value, and `split` undoes it.
export function lines({ keys = 1, join = Object.fromEntries, split = Object.entries } = {}) {
  function read(text, cell, control) {
    if (text === "" && !cell.mayBeEmpty) throw refuse(control, `Fill in “${cell.label}”, or remove its line.`);
    return cell.number ? numberIn(text, control, cell.number) : text;
  }
  function toSpec(rows, control) {
    const filled = rows.filter((row) => row.some(Boolean));
    const values = filled.map((row) => row.map((text, at) => read(text, control.cells[at], control)));
    const distinct = new Set(filled.map((row) => JSON.stringify(row.slice(0, keys))));
    if (distinct.size < filled.length) throw refuse(control, "Two lines are about the same thing. Remove one.");
    return values.length || control.isNeeded ? join(values) : undefined;
  }
  return { view: "lines", blank: () => [], toSpec, fromSpec: (value) => split(value).map((row) => row.map(String)) };
}

export function kindOf(field) {
  const types = field.forms.filter((form) => !form.enum && !form.const).map(({ type }) => type);
  if (types.includes("array")) return NUMBERS;
  if (types.includes("number") || types.includes("integer")) return NUMBER;
  if (types.includes("string")) return TEXT;
  return typeof field.usual === "boolean" ? CHECK : WORD;
}
