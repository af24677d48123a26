// Which columns are used, and how they become features.

import { count } from "../../core/format.js";
import { lines, NAME, SEVERAL, SWITCH } from "../kinds.js";

// Of these types, if any is given.
export function columnChoices(columns, ...types) {
  return columns.filter(({ type }) => !types.length || types.includes(type)).map(({ name }) => [name, name]);
}

export function features({ others, value }) {
  const leftOut = new Set([...(value("ignore") ?? []), value("weight")]);
  return others.filter(({ name }) => !leftOut.has(name));
}

const ofTables = ({ isTable }) => isTable;
const has = (form, type) => features(form).some((column) => column.type === type);

const needsPictures = ({ family }) => family.name === "cnn";

// A table's rows may be pictures, if every column is a pixel.
function mayBePictures(form) {
  const aside = [form.value("validation.group"), form.value("validation.time")];
  return features(form).every(({ name, type }) => type === "number" || aside.includes(name));
}

export const COLUMNS = {
  title: "Which columns are used?",
  controls: [
    {
      path: "ignore",
      label: "Columns to leave out",
      kind: SEVERAL,
      choices: ({ others }) => columnChoices(others),
      fits: ofTables,
    },
    {
      path: "use",
      label: "Columns to keep in any case",
      hint: "Identifiers, and a group or time column, are left out unless you add them here.",
      kind: lines({ join: (rows) => rows.flat(), split: (names) => names.map((name) => [name]) }),
      adds: "a column",
      cells: (form) => [{ label: "Column to keep", choices: columnChoices(features(form)) }],
      fits: ofTables,
    },
    {
      path: "weight",
      label: "Column of row weights",
      kind: NAME,
      choices: ({ others }) => columnChoices(others, "number"),
      empty: "None",
      fits: ofTables,
    },
    {
      path: "weight_counts",
      label: "A row stands for",
      hint: "In a table of counts, one row is many cases.",
      words: { auto: "Automatic", true: "As many cases as its weight", false: "One case" },
      offers: (word, { value }) => word !== "true" || Boolean(value("weight")),
      fits: ofTables,
    },
  ],
};

const ENCODERS = {
  minilm: "English, quick (minilm)",
  mpnet: "English, best (mpnet)",
  multilingual: "Many languages (multilingual)",
  dinov2: "Photographs (dinov2)",
  none: "None",
};

function encoders(form) {
  const hasPictures = !form.isTable && (form.dataset.image_shape || form.value("image"));
  return form.capabilities.encoders.filter(({ reads }) => (reads === "text" ? has(form, "text") : hasPictures));
}

function aboutEncoder({ capabilities, value }) {
  const chosen = capabilities.encoders.find(({ name }) => name === value("encoder"));
  if (!chosen || chosen.installed) return "A pretrained network that reads the texts or pictures.";
  return `The server must first download it (${count(Math.round(chosen.bytes / 1e6))} MB).`;
}

export const FEATURES = {
  title: "How are values prepared?",
  controls: [
    {
      path: "encoder",
      label: "Encoder",
      hint: aboutEncoder,
      words: ENCODERS,
      offers: (word, form) => word === "none" || encoders(form).some(({ name }) => name === word),
      choices: (form) => [
        ["", form.family.compares ? "Try those that suit" : "None"],
        ...encoders(form).map(({ name }) => [name, ENCODERS[name] ?? name]),
        ...(form.family.compares ? [["none", "None"]] : []),
      ],
      fits: (form) => encoders(form).length > 0,
    },
    {
      path: "scale",
      label: "Scaling",
      words: {
        auto: "Automatic",
        standard: "Standardise each column",
        robust: "By median and quartiles",
        global: "One scale for all columns",
        unit_rows: "Each row to length 1",
        none: "None",
      },
    },
    {
      path: "missing",
      label: "Missing numbers",
      words: { mean: "Fill in the mean", indicator: "Fill in, and mark as missing" },
      fits: ofTables,
    },
    {
      path: "outliers",
      label: "Outliers",
      hint: "Automatic clips them, unless you set the penalty's strength.",
      words: { auto: "Automatic", clip: "Clip them", drop: "Leave out their rows", keep: "Keep them" },
    },
    { path: "calendar", label: "Use the weekday, hour and month of dates", fits: (form) => has(form, "date") },
    {
      path: "text",
      label: "Choose how words are counted (also beside an encoder)",
      kind: SWITCH,
      fits: (form) => has(form, "text"),
    },
    { path: "text.ngrams", label: "Longest run of words", under: ["text", true] },
    {
      path: "text.weighting",
      label: "A word counts",
      words: { tfidf: "More if it is rare (tf-idf)", binary: "Once" },
      under: ["text", true],
    },
    { path: "text.min_count", label: "Fewest rows with a word", under: ["text", true] },
    {
      path: "text.characters",
      label: "Runs of letters",
      hint: "The shortest and the longest, such as 2 5.",
      empty: "none",
      under: ["text", true],
    },
    {
      path: "image",
      label: "Treat each row as a picture",
      kind: SWITCH,
      initial: needsPictures,
      fits: (form) => needsPictures(form) || mayBePictures(form),
    },
    {
      path: "image.shape",
      label: "Height and width",
      hint: "Such as 28 28, or for colour 32 32 3.",
      empty: ({ dataset }) => dataset.image_shape?.join(" "),
      under: ["image", true],
    },
    { path: "image.jitter", label: "Largest shift to train on, in pixels", under: ["image", true] },
    { path: "image.deskew", label: "Centre and straighten each picture", under: ["image", true] },
  ],
};
