// What is minimised and how, and the job that does it.

import { lines, WAY } from "../kinds.js";
import { columnChoices, features } from "./columns.js";

// The server lists which losses, penalties and solvers go together. Each is narrowed by those before it.
function goesWith(name, ...earlier) {
  return (word, { capabilities, family, value, drafted }) => {
    const models = [family.name, value("kernel.landmarks") && capabilities.spec.properties.model.default];
    const own = capabilities.combinations.filter((each) => models.includes(each.model) && each[name] === word);
    const agrees = (each) => earlier.every((other) => !value(other) || value(other) === each[other]);
    return word === "auto" || own.some((each) => word === drafted(name) || agrees(each));
  };
}

const STRENGTHS = {
  lambda: ["Lambda", "Larger gives a simpler model."],
  C: ["C", "As in LIBSVM and scikit-learn. Smaller gives a simpler model."],
  max_complexity: ["Highest complexity", "Gives the lowest risk within this limit."],
  max_risk: ["Highest risk", "Gives the simplest model within this limit."],
};
const strengthsOf = ({ family }) => Object.keys(STRENGTHS).filter((name) => family.fields.includes(name));

export const FITTING = {
  title: "How is it fitted?",
  controls: [
    {
      path: "loss",
      label: "Loss",
      words: {
        logistic: "Logistic",
        hinge: "Hinge (SVM)",
        squared_hinge: "Squared hinge",
        perceptron: "Perceptron",
        sigmoid: "Sigmoid",
        zero_one: "Number of mistakes",
      },
      offers: goesWith("loss"),
    },
    {
      path: "penalty",
      label: "Penalty",
      words: {
        l2: "Ridge (l2)",
        l1: "Lasso (l1)",
        elastic_net: "Elastic net",
        exp_square: "Exponential of squares",
        l_half: "Square roots (l½)",
        l0: "Number of features (l0)",
        none: "None",
      },
      offers: goesWith("penalty", "loss"),
    },
    {
      path: "l1_ratio",
      label: "Share of lasso",
      hint: "From 0 to 1.",
      empty: "0.5",
      under: ["penalty", "elastic_net"],
    },
    {
      name: "strength",
      label: "Strength of the penalty",
      kind: WAY,
      choices: (form) => [["", "Automatic"], ...strengthsOf(form).map((name) => [name, STRENGTHS[name][0]])],
      read: (spec) => Object.keys(STRENGTHS).find((name) => typeof spec[name] === "number"),
      fits: (form) => strengthsOf(form).length > 0 && form.value("penalty") !== "none",
    },
    ...Object.entries(STRENGTHS).map(([path, [label, hint]]) => ({
      path,
      label,
      hint,
      under: ["strength", path],
      isNeeded: true,
    })),
    {
      path: "multiclass",
      label: "Several classes",
      words: { auto: "Automatic", softmax: "All at once (softmax)", ovr: "Each against the rest", ovo: "In pairs" },
      offers: (word, { hasTags }) => !hasTags || ["auto", "ovr"].includes(word),
    },
    { path: "solver", label: "Solver", words: { auto: "Automatic" }, offers: goesWith("solver", "loss", "penalty") },
    { path: "solver_options.step", label: "Solver's step", empty: "automatic" },
    { path: "solver_options.batch_size", label: "Rows in a batch", empty: "automatic" },
    { path: "solver_options.momentum", label: "Momentum", empty: "automatic" },
    {
      path: "epsilon",
      label: "Tolerance",
      hint: "How near the optimum to stop. Type “statistical” to stop once the gap is under the noise.",
    },
    { path: "max_epochs", label: "Most passes over the rows", empty: "automatic" },
    { path: "intercept", label: "Fit an intercept" },
    {
      path: "reference",
      label: "Reference levels",
      hint: "Odds ratios compare with this level. By default it is the commonest.",
      kind: lines(),
      adds: "a level",
      cells(form) {
        const target = form.classes?.length === 2 ? [] : [[form.target, form.target]];
        const columns = [...columnChoices(features(form), "category", "boolean", "date"), ...target];
        return [
          { label: "Column", choices: columns },
          { label: "Level", offers: ([column]) => form.sampled(column) },
        ];
      },
      fits: ({ isTable }) => isTable,
    },
  ],
};

export const JOB = {
  title: "Time limit, name and notes",
  controls: [
    { path: "max_seconds", label: "Time limit, in seconds" },
    { path: "name", label: "Name", empty: "optional" },
    { path: "seed", label: "Seed", hint: "The same seed gives the same random choices." },
    { path: "distributed", label: "Use a cluster", words: { auto: "If one is quicker", true: "Yes", false: "No" } },
    {
      path: "metadata",
      label: "Your notes",
      hint: "They are stored with the model.",
      kind: lines(),
      adds: "a note",
      cells: [{ label: "Subject" }, { label: "Note", mayBeEmpty: true }],
    },
  ],
};
