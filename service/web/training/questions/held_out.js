// The rows that judge the model.

import { NAME, PERCENT, WAY } from "../kinds.js";
import { columnChoices } from "./columns.js";
import { hasTwoClasses } from "./mistakes.js";

const WAYS = {
  "": "Automatic",
  folds: "Cross-validation",
  fraction: "A share of the rows",
  dataset_id: "Another dataset",
};
const OF_THESE_ROWS = ["validation", "", "folds", "fraction"];
const mayNameColumn = ({ isTable, value }) => isTable && value("validation.split") === "auto";

// Every model gets figures on rows that it did not see. Some families have such figures anyway.
const HOLDING = { ...WAY, toSpec: (_way, _control, { family }) => (family.out_of_bag ? undefined : {}) };

export const HELD_OUT = {
  title: "How are rows held out?",
  controls: [
    {
      path: "validation",
      label: "Held-out rows",
      hint: "They show how the model will do on new rows.",
      kind: HOLDING,
      choices: Object.entries(WAYS),
      read: ({ validation }) => Object.keys(WAYS).find((way) => validation?.[way]),
    },
    { path: "validation.folds", label: "Folds", initial: "5", under: ["validation", "folds"], isNeeded: true },
    {
      path: "validation.fraction",
      label: "Share held out, in %",
      kind: PERCENT,
      initial: "20",
      under: ["validation", "fraction"],
      isNeeded: true,
    },
    {
      path: "validation.dataset_id",
      label: "Dataset to judge on",
      hint: "It must have the same columns and labels.",
      kind: NAME,
      choices: ({ datasets, dataset }) => datasets.filter(([id]) => id !== dataset.id),
      empty: "Choose one",
      under: ["validation", "dataset_id"],
      isNeeded: true,
    },
    {
      path: "validation.split",
      label: "Related rows",
      hint: "Copies, groups or an order in time make a plain shuffle look too good.",
      words: { auto: "Look for them", rows: "Just shuffle" },
      under: OF_THESE_ROWS,
    },
    {
      path: "validation.group",
      label: "Group column",
      hint: "Rows with the same value, such as one patient's, are held out together.",
      kind: NAME,
      choices: ({ others }) => columnChoices(others),
      empty: "Automatic",
      fits: mayNameColumn,
    },
    {
      path: "validation.time",
      label: "Time column",
      hint: "The model learns from earlier rows, and is judged on later ones.",
      kind: NAME,
      choices: ({ others }) => columnChoices(others, "date", "number"),
      empty: "Automatic",
      fits: mayNameColumn,
    },
    {
      path: "validation.metric",
      label: "Choose settings by",
      words: {
        risk: "The loss",
        log_loss: "Log loss",
        error_rate: "Error rate",
        auc: "AUC",
        average_precision: "Average precision",
      },
      offers: (word, form) => !["auc", "average_precision"].includes(word) || hasTwoClasses(form),
    },
  ],
};
