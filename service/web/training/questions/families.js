// The family of model, and each family's own settings.

import { quoted } from "../../core/format.js";
import { lines, NUMBER, SEVERAL, WAY } from "../kinds.js";
import { columnChoices, features } from "./columns.js";
import { hasTwoClasses } from "./mistakes.js";

const FAMILIES = {
  auto: ["Automatic (auto)", "Tries the other kinds, and blends the best."],
  linear: ["Linear", "The quickest, with one weight for each feature."],
  additive: ["Additive", "A curve for each column: accurate, and easy to read."],
  kernel: ["Kernel", "For measurements of one kind, up to about 100,000 rows."],
  mlp: ["Neural network (mlp)", "For measurements of one kind, and many rows."],
  cnn: ["Convolutional network (cnn)", "For many small pictures."],
  forest: ["Forest", "For columns that act together, with few rows or many classes."],
  boosting: ["Boosting", "For a table in which many columns act together."],
};
const familyChoice = ({ name }) => [name, FAMILIES[name]?.[0] ?? name];
const suited = ({ capabilities, hasTags }) => capabilities.families.filter((each) => each.takes_tags || !hasTags);

function aboutFamily({ family, hasTags }) {
  const about = family.missing_library ?? FAMILIES[family.name]?.[1] ?? "";
  return hasTags ? `${about} Only the kinds listed can predict tags.` : about;
}

// A matrix's columns are typed in, by their numbers.
function columnCell(form, label, ...types) {
  if (!form.isTable) return { label: `${label}, counted from 0` };
  return { label, choices: columnChoices(features(form), ...types) };
}

// The spec's 1 is for the second class, whichever is of interest.
function direction({ classes }) {
  const names =
    classes?.length === 2
      ? classes.map(({ label }) => quoted(label))
      : ["The class that sorts first", "The class that sorts last"];
  const choices = [
    ["-1", `${names[0]} gets likelier`],
    ["1", `${names[1]} gets likelier`],
  ];
  return { label: "As it rises", choices, number: {} };
}

const monotone = (family) => ({
  path: `${family}.monotone`,
  label: "Columns that act one way only (monotone)",
  kind: lines(),
  adds: "a column",
  cells: (form) => [columnCell(form, "Column", "number", "date"), direction(form)],
  fits: hasTwoClasses,
  isOfTarget: true,
});

function pairsIn({ additive }) {
  if (Array.isArray(additive?.pairs)) return "list";
  return typeof additive?.pairs === "number" ? "count" : "";
}

const ofKernels = (...types) => ["kernel.type", ...types];
const isNotSymmetric = ({ value }) => value("solver") !== "symmetric";

export const FAMILY = {
  title: "Which kind of model?",
  note: (form) => form.family.compares && hasTwoClasses(form) && "For monotone columns, choose Additive or Boosting.",
  controls: [
    {
      path: "model",
      label: "Model",
      hint: aboutFamily,
      choices: (form) => suited(form).map(familyChoice),
      words: Object.fromEntries(Object.entries(FAMILIES).map(([name, [text]]) => [name, text])),
      offers: (word, form) => suited(form).some(({ name }) => name === word),
      initial: ({ capabilities }) => capabilities.families.find(({ compares }) => compares).name,
      read: ({ model }) => model,
    },
    {
      path: "auto.families",
      label: "Kinds to try",
      hint: "With none ticked, all that suit the data.",
      kind: SEVERAL,
      choices: (form) =>
        suited(form)
          .filter(({ compares }) => !compares)
          .map(familyChoice),
    },
    { path: "auto.blend", label: "Blend the best models" },
    {
      path: "additive.pairs",
      label: "Columns that act together",
      kind: WAY,
      choices: Object.entries({
        "": "Automatic",
        count: "A number of pairs",
        list: "Pairs that I choose",
      }),
      read: pairsIn,
    },
    {
      name: "additive.pairs.count",
      path: "additive.pairs",
      label: "Number of pairs",
      kind: NUMBER,
      initial: "0",
      empty: "",
      under: ["additive.pairs", "count"],
      isNeeded: true,
    },
    {
      name: "additive.pairs.list",
      path: "additive.pairs",
      label: "Pairs of columns",
      kind: lines({ keys: 2, join: (pairs) => pairs, split: (pairs) => pairs }),
      cells: (form) =>
        ["Column", "Other column"].map((it) => columnCell(form, it, "number", "date", "category", "boolean")),
      adds: "a pair",
      under: ["additive.pairs", "list"],
      isNeeded: true,
    },
    monotone("additive"),
    {
      path: "kernel.type",
      label: "Kernel",
      words: { rbf: "Gaussian (rbf)", polynomial: "Polynomial", linear: "Linear" },
    },
    { path: "kernel.gamma", label: "Gamma", empty: "automatic", under: ofKernels("rbf", "polynomial") },
    { path: "kernel.degree", label: "Degree", empty: "3", under: ofKernels("polynomial") },
    { path: "kernel.coef0", label: "Constant term", empty: "0", under: ofKernels("polynomial") },
    {
      path: "kernel.landmarks",
      label: "Landmarks",
      hint: "For speed, approximate the kernel with this many rows.",
      empty: "none",
    },
    { path: "mlp.hidden", label: "Hidden layers", hint: "The units of each, such as 64 64." },
    {
      path: "mlp.members",
      label: "Networks to average",
      hint: "Averaging helps on tables.",
      empty: "one plain network",
    },
    { path: "cnn.members", label: "Networks to average" },
    {
      path: "cnn.augment",
      label: "Vary the pictures",
      words: { shift: "Move, turn and zoom", flip: "Also mirror", none: "No" },
    },
    { path: "cnn.channels", label: "Channels of the first layer" },
    { path: "cnn.device", label: "Train on", words: { auto: "A GPU, if there is one", cpu: "The CPU", cuda: "A GPU" } },
    { path: "forest.trees", label: "Trees" },
    { path: "forest.max_depth", label: "Greatest depth", empty: "no limit" },
    { path: "forest.min_leaf", label: "Fewest rows in a leaf", empty: "automatic" },
    { path: "forest.max_features", label: "Features tried at a split", empty: "automatic" },
    { path: "forest.splits", label: "Splits", words: { best: "The best", random: "Random" } },
    { path: "boosting.rounds", label: "Rounds", empty: "automatic" },
    { path: "boosting.step", label: "Learning rate", empty: "automatic" },
    { path: "boosting.leaves", label: "Most leaves in a tree", empty: "automatic" },
    { path: "boosting.min_leaf", label: "Fewest rows in a leaf", empty: "automatic", fits: isNotSymmetric },
    { path: "boosting.column_share", label: "Columns tried at a split", hint: "A share, up to 1." },
    {
      path: "boosting.levels",
      label: "A category is split",
      words: { single: "One level from the rest", sets: "Into two sets" },
      fits: isNotSymmetric,
    },
    { path: "boosting.ratios", label: "Most ratios of columns" },
    monotone("boosting"),
  ],
};
