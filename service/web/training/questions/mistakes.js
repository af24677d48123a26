// Which answers the model gives.

import { counted } from "../../core/format.js";
import { lines, NAME, PERCENT, WAY } from "../kinds.js";

const MOST_PREFILLED = 6; // lines
const hasClasses = ({ hasTags }) => !hasTags;
const classChoices = ({ classes }) => classes?.map(({ label }) => [String(label), String(label)]);
const prefilled = (rows) => (rows.length <= MOST_PREFILLED ? rows : []);
const fewClasses = ({ classes }) => prefilled(classes ?? []).map(({ label }) => String(label));

export const hasTwoClasses = ({ hasTags, classes }) => !hasTags && (!classes || classes.length <= 2);
const isPromised = ({ value }) => ["error_rate", "recall"].includes(value("guarantee"));

function decisions(form) {
  const ofThreshold = [
    ["recall", "Reach a recall"],
    ["precision", "Reach a precision"],
    ["f1", "Balance both (F1)"],
    ["value", "Use my threshold"],
  ];
  if (form.hasTags) return [["", "Automatic"], ...ofThreshold];
  return [
    ["", "Give the likeliest class"],
    ...(hasTwoClasses(form) ? ofThreshold : []),
    ["costs", "Minimise my costs"],
  ];
}

function decisionIn({ threshold, costs }) {
  if (costs) return "costs";
  if (typeof threshold === "number") return "value";
  return threshold === "f1" ? "f1" : ["recall", "precision"].find((goal) => threshold?.[goal]);
}

const COSTS = lines({
  keys: 2,
  join(rows) {
    const answersTo = (truth) => Object.fromEntries(rows.filter(([each]) => each === truth).map((row) => row.slice(1)));
    return Object.fromEntries(rows.map(([truth]) => [truth, answersTo(truth)]));
  },
  split: (costs) => Object.entries(costs).flatMap(([truth, own]) => Object.entries(own).map((row) => [truth, ...row])),
});

function everyMistake(form) {
  const labels = fewClasses(form);
  const mistakes = (truth) => labels.filter((answer) => answer !== truth).map((answer) => [truth, answer, "1"]);
  return prefilled(labels.flatMap(mistakes));
}

const labelled = ({ label, rows }) => [String(label), `${label} (${counted(rows, "row")})`];
const goal = (name) => ({
  path: `threshold.${name}`,
  kind: PERCENT,
  initial: "90",
  under: ["threshold", name],
  isNeeded: true,
});

export const MISTAKES = {
  title: "Which mistakes matter?",
  note: (form) => isPromised(form) && "The guarantee decides the answers, so there is no goal or cost to set.",
  controls: [
    {
      path: "positive",
      label: "Class of interest",
      hint: "The one to find. Recall, precision and thresholds are about it.",
      kind: {
        ...NAME,
        toSpec: (text, _, { classes }) =>
          classes?.find(({ label }) => String(label) === text)?.label ?? (text || undefined),
      },
      choices: ({ classes }) => classes?.map(labelled),
      empty: "Automatic",
      fits: hasTwoClasses,
      isOfTarget: true,
    },
    {
      path: "threshold",
      label: "How to answer",
      kind: WAY,
      choices: decisions,
      gives: { f1: "f1" },
      read: decisionIn,
      fits: (form) => !isPromised(form),
    },
    {
      ...goal("recall"),
      label: "Recall, in %",
      hint: ({ hasTags }) => `The share of ${hasTags ? "true tags" : "the class of interest"} that must be found.`,
    },
    {
      ...goal("precision"),
      label: "Precision, in %",
      hint: ({ hasTags }) => `The share of ${hasTags ? "given tags" : "answers of that class"} that must be right.`,
    },
    {
      name: "threshold.value",
      path: "threshold",
      label: "Threshold",
      hint: "A probability from 0 to 1, or a score if the model gives no probabilities.",
      initial: "0.5",
      under: ["threshold", "value"],
      isNeeded: true,
    },
    {
      path: "costs",
      label: "Costs of mistakes",
      hint: "A mistake that is not listed costs 1.",
      kind: COSTS,
      adds: "a mistake",
      cells: (form) => [
        { label: "True class", choices: classChoices(form) },
        { label: "Answer", choices: classChoices(form) },
        { label: "Cost", number: {} },
      ],
      initial: everyMistake,
      under: ["threshold", "costs"],
      isNeeded: true,
      isOfTarget: true,
    },
    {
      path: "class_weight",
      label: "Class weights",
      hint: "How much each class counts in training.",
      kind: WAY,
      choices: Object.entries({ "": "None", balanced: "Balance the classes", own: "Use my weights" }),
      gives: { balanced: "balanced" },
      read: ({ class_weight: weights }) => (weights === "balanced" ? weights : weights && "own"),
      fits: hasClasses,
    },
    {
      name: "class_weight.own",
      path: "class_weight",
      label: "Weight of each class",
      hint: "A class that is not listed weighs 1.",
      kind: lines(),
      adds: "a class",
      cells: (form) => [
        { label: "Class", choices: classChoices(form) },
        { label: "Weight", number: { minimum: 0 } },
      ],
      initial: (form) => fewClasses(form).map((label) => [label, "1"]),
      under: ["class_weight", "own"],
      isNeeded: true,
      isOfTarget: true,
    },
    { path: "calibrate", label: "Calibrate the probabilities" },
  ],
};
