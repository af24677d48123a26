// The rows that judge the model.

import { NAME, PERCENT, WAY } from "../kinds.js";
import { columnChoices } from "./columns.js";
import { hasTwoClasses } from "./mistakes.js";

const WAYS = {
  usual: "The usual",
  folds: "So many folds",
  fraction: "A share of the rows",
  dataset_id: "Another dataset",
  needed: "As the model needs",
};
const OF_THESE_ROWS = ["validation", "usual", "folds", "fraction", "needed"];
const mayNameColumn = ({ isTable, value }) => isTable && value("validation.split") === "auto";

function wayIn({ validation }) {
  if (!validation) return "needed";
  return ["folds", "fraction", "dataset_id"].find((way) => validation[way]) ?? "usual";
}

function aboutWay({ family, value }) {
  if (value("validation") === "usual") return "5 folds, or a fifth of the rows if there are very many.";
  if (value("validation") !== "needed") return "They show how the model will do on new rows.";
  if (family.out_of_bag) return "This model is judged on rows that it did not see in any case.";
  return "There may be none, if no setting is left to choose. Then no figure is for new rows.";
}

export const HELD_OUT = {
  title: "How are rows held out?",
  controls: [
    {
      path: "validation",
      label: "Held-out rows",
      hint: aboutWay,
      kind: WAY,
      choices: Object.entries(WAYS),
      // Every model gets figures on rows that it did not see. Some families have such figures anyway.
      initial: ({ family }) => (family.out_of_bag ? "needed" : "usual"),
      gives: { usual: {} },
      read: wayIn,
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
      hint: "Copies, groups and an order in time flatter a plain shuffle.",
      words: { auto: "Look for them", rows: "Just shuffle" },
      under: OF_THESE_ROWS,
    },
    {
      path: "validation.group",
      label: "Group column",
      hint: "Rows with one value, such as a patient's, are held out together.",
      kind: NAME,
      choices: ({ others }) => columnChoices(others),
      empty: "Automatic",
      fits: mayNameColumn,
    },
    {
      path: "validation.time",
      label: "Time column",
      hint: "Later rows are judged by a model of earlier ones.",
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
