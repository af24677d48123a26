// A promise for new rows.

import { PERCENT, WAY } from "../kinds.js";
import { hasTwoClasses } from "./mistakes.js";

const PROMISES = {
  error_rate: "A highest error rate",
  recall: "A lowest recall",
  sets: "A set with the true class",
};
const promise = (name, rest) => ({
  path: `guarantee.${name}`,
  kind: PERCENT,
  under: ["guarantee", name],
  isNeeded: true,
  ...rest,
});

export const GUARANTEE = {
  title: "Must anything be guaranteed?",
  controls: [
    {
      path: "guarantee",
      label: "Guarantee",
      hint: "A promise for new rows that are like these.",
      kind: WAY,
      choices: (form) => [
        ["", "None"],
        ...Object.entries(PROMISES).filter(([name]) => name !== "recall" || hasTwoClasses(form)),
      ],
      read: ({ guarantee }) => Object.keys(PROMISES).find((name) => guarantee?.[name]),
      fits: ({ hasTags }) => !hasTags,
    },
    promise("error_rate", {
      label: "Highest error rate, in %",
      hint: "Rows that the model is unsure of get no answer.",
      initial: "5",
    }),
    promise("recall", {
      label: "Lowest recall, in %",
      hint: "The share of the class of interest that is found.",
      initial: "90",
    }),
    promise("sets", {
      label: "Coverage, in %",
      hint: "Each row gets a set of classes. On average, this share of the sets hold the true one.",
      initial: "90",
    }),
    {
      path: "guarantee.confidence",
      label: "Confidence, in %",
      kind: PERCENT,
      empty: "95",
      under: ["guarantee", "error_rate", "recall"],
    },
    {
      path: "guarantee.fraction",
      label: "Rows set aside, in %",
      hint: "They prove the guarantee, and are not trained on.",
      kind: PERCENT,
      under: ["guarantee", ...Object.keys(PROMISES)],
    },
  ],
};
