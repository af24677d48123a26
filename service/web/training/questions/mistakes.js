// Which answers the model gives, and what is promised of them.

import { count } from "../../core/format.js";
import { lines, NAME, PERCENT, WAY } from "../kinds.js";

const MOST_PREFILLED = 6; // lines
const hasClasses = ({ hasTags }) => !hasTags;
const classChoices = ({ classes }) => classes?.map(({ label }) => [String(label), String(label)]);
const prefilled = (rows) => (rows.length <= MOST_PREFILLED ? rows : []);
const fewClasses = ({ classes }) => prefilled(classes ?? []).map(({ label }) => String(label));

// A class whose rows have no weight is no class.
export function hasTwoClasses({ hasTags, classes, value }) {
  const mayLoseSome = value("weight") || value("class_weight.own")?.some(([, weight]) => weight && !Number(weight));
  return !hasTags && (!classes || classes.length <= 2 || Boolean(mayLoseSome));
}

const isPromised = ({ value }) => ["error_rate", "recall"].includes(value("guarantee"));

function decisions(form) {
  const ofThreshold = [
    ["recall", "To find enough (recall)"],
    ["precision", "To be right (precision)"],
    ["f1", "To balance both (F1)"],
    ["value", "By a threshold that I give"],
  ];
  if (form.hasTags) return [["", "For the best F1"], ...ofThreshold];
  return [["", "The likeliest class"], ...(hasTwoClasses(form) ? ofThreshold : []), ["costs", "For the least cost"]];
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

function labelled({ label, rows }) {
  return [String(label), `${label} (${count(rows)} ${rows === 1 ? "row" : "rows"})`];
}

const share = (path, choice, rest) => ({ path, kind: PERCENT, under: choice, isNeeded: true, ...rest });

export const MISTAKES = {
  title: "Which mistakes matter?",
  note: (form) => isPromised(form) && "The guarantee decides the answers, so there is no goal or cost to set.",
  controls: [
    {
      path: "positive",
      label: "Class of interest",
      hint: "The one to find. If automatic: the second, or a rare first.",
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
    share("threshold.recall", ["threshold", "recall"], {
      label: "Recall, in %",
      hint: ({ hasTags }) =>
        `The share of ${hasTags ? "true tags" : "the class of interest"} to find, on held-out rows.`,
      initial: "90",
    }),
    share("threshold.precision", ["threshold", "precision"], {
      label: "Precision, in %",
      hint: ({ hasTags }) => `The share of ${hasTags ? "given tags" : "answers of that class"} that must be right.`,
      initial: "90",
    }),
    share("threshold", ["threshold", "value"], {
      name: "threshold.value",
      label: "Threshold, in %",
      hint: ({ hasTags }) => `Above this probability, ${hasTags ? "a tag" : "the class of interest"} is answered.`,
      range: { minimum: 0, maximum: 1 },
      initial: "50",
    }),
    {
      path: "costs",
      label: "Costs of mistakes",
      hint: "A mistake that is not listed costs 1.",
      kind: COSTS,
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
      label: "Weights of the classes",
      hint: "How much each counts in training.",
      kind: WAY,
      choices: Object.entries({ "": "Every row alike", balanced: "Every class alike", own: "Weights that I give" }),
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
