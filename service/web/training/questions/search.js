// Trying several values of some settings. Its controls are made from those of the other questions.

import { CHECK, NUMBER, NUMBERS, refuse, SEVERAL, WORD } from "../kinds.js";
import { familyOf, takes, wordsOf } from "../schema.js";

// The server lets none of these vary.
const FIXED = /^(weight_counts|outliers|validation|guarantee|threshold|max_seconds|distributed)\b/;

const isNumber = (value) => typeof value === "number";
const isList = (value) => Array.isArray(value) && value.length > 0 && value.every(isNumber);

function numbersOf(setting) {
  function toSpec(text, { name }) {
    const parts = text.split(/[,;]/).filter((part) => part.trim());
    if (!parts.length) throw refuse({ name }, "Give some values, with commas between.");
    return parts.map((part) => setting.kind.toSpec(part, { ...setting, name }));
  }
  const fromSpec = (values) => values.map((value) => setting.kind.fromSpec(value)).join(", ");
  const example = setting.kind === NUMBERS ? "`2 4, 3 5`" : "`1, 2, 5`";
  return {
    kind: { view: "text", blank: () => "", toSpec, fromSpec },
    hint: `With commas between, as in ${example}.`,
    canShow: setting.kind === NUMBERS ? isList : isNumber,
  };
}

function choicesOf({ field, words, offers }, capabilities) {
  const values = wordsOf(field).filter((word) => field.path !== "model" || !familyOf(capabilities, word).compares);
  const text = (value) => words?.[value] ?? { true: "Yes", false: "No" }[value] ?? value;
  const isOffered = (word, form) =>
    form.drafted(`search.${field.path}`)?.includes(word) || (offers?.(word, form) ?? true);
  function toSpec(picked, control) {
    if (!picked.length) throw refuse(control, "Tick the values to try.");
    return values.filter((value) => picked.includes(String(value)));
  }
  return {
    kind: { ...SEVERAL, toSpec, fromSpec: (picked) => picked.map(String) },
    choices: (form) => values.filter((value) => isOffered(String(value), form)).map((it) => [String(it), text(it)]),
    canShow: (value) => values.includes(value),
  };
}

function inWords(value) {
  if (value === null) return "automatic";
  if (Array.isArray(value)) return value.map(inWords).join(" ");
  if (typeof value !== "object") return String(value);
  const given = Object.entries(value).filter(([, each]) => each !== null);
  return given.map(([name, each]) => `${name} ${inWords(each)}`).join(" and ");
}

// A spec from elsewhere may vary anything. What has no control here is kept as it came, until it is unticked.
const AS_IT_CAME = {
  view: "kept",
  blank: () => [],
  toSpec(entries) {
    const wanted = entries.filter(({ isOn }) => isOn);
    return wanted.length ? Object.fromEntries(wanted.map(({ path, values }) => [path, values])) : undefined;
  },
};

export function searchOver(controls, capabilities) {
  const settings = controls.filter(
    ({ kind, path }) => [NUMBER, NUMBERS, WORD, CHECK].includes(kind) && !FIXED.test(path),
  );
  const tried = settings.map((setting) => ({
    name: `search.${setting.path}`,
    place: ["search", setting.path],
    setting,
    label: `${setting.label}: values to try`,
    fits: ({ value }) => value("search")?.includes(setting.path),
    ...([NUMBER, NUMBERS].includes(setting.kind) ? numbersOf(setting) : choicesOf(setting, capabilities)),
  }));
  const isTaken = (family, path) => !family.compares && takes(capabilities, family, path);

  function hasControl(spec, path) {
    const control = tried.find(({ setting }) => setting.path === path);
    return control && isTaken(familyOf(capabilities, spec.model), path) && spec.search[path].every(control.canShow);
  }
  function othersIn(spec) {
    const paths = Object.keys(spec.search ?? {}).filter((path) => !hasControl(spec, path));
    return paths.map((path) => {
      const values = spec.search[path];
      const name = controls.find((control) => control.path === path)?.label ?? path;
      return { path, values, label: `${name}: ${values.map(inWords).join("; ")}`, isOn: true };
    });
  }
  function offered(form) {
    const suits = ({ path }) => (/^(text|image)\./.test(path) ? form.isShown(path.split(".")[0]) : true);
    const fits = (setting) => isTaken(form.family, setting.path) && suits(setting) && (setting.fits?.(form) ?? true);
    const picked = form.drafted("search") ?? [];
    const isPicked = ({ path }) => picked.includes(path) && isTaken(form.family, path);
    return settings.filter((it) => isPicked(it) || fits(it)).map(({ path, label }) => [path, label]);
  }

  return {
    title: "Try several settings?",
    note: ({ family }) =>
      family.compares && "The automatic model runs its own search. To run yours, choose another kind of model.",
    controls: [
      {
        name: "search",
        label: "Settings to vary",
        hint: `Every combination is tried (at most ${capabilities.limits.max_combinations}), in place of the values above.`,
        kind: { ...SEVERAL, toSpec: () => undefined },
        choices: offered,
        read: (spec) => Object.keys(spec.search ?? {}).filter((path) => hasControl(spec, path)),
        fits: ({ family }) => !family.compares,
      },
      {
        name: "search.others",
        place: ["search"],
        label: "Also varied, as in the earlier job",
        kind: AS_IT_CAME,
        read: othersIn,
        fits: ({ drafted }) => drafted("search.others")?.length > 0,
      },
      ...tried.map((control) => {
        const { path } = control.setting;
        const read = (spec) =>
          spec.search?.[path] && hasControl(spec, path) ? control.kind.fromSpec(spec.search[path]) : undefined;
        return { ...control, read };
      }),
    ],
  };
}
