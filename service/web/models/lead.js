// The figure that a verdict leads with: what the user asked for, or else what suits the classes.
// A title praises only what the whole of an interval bears out.

import { count, percent, quoted, range, score } from "../core/format.js";
import { ASKED_FOR } from "./asked_for.js";
import { tally } from "./tally.js";
import { finds } from "./words.js";

const RARE = 0.2; // of the rows
const RANKS_WELL = 0.7; // an AUC

const warns = ({ warnings }, code) => warnings.some((warning) => warning.code === code);

function againstGuessing({ evaluation }) {
  const { error_rate: wrong, error_interval: interval, baseline_error_rate: baseline } = evaluation;
  if (baseline == null || !interval) return { title: `Wrong on ${percent(wrong)} of the rows` };
  if (interval[1] < baseline) return { tone: "good", title: "Clearly better than guessing" };
  if (interval[0] > baseline) return { tone: "caution", title: "More mistakes than guessing makes" };
  return { tone: "caution", title: "Not clearly fewer mistakes than guessing makes" };
}

// Of many tags, few rows have all right, so the error says little.
function tags({ model, evaluation: { micro_f1: own, baseline_micro_f1: baseline } }) {
  if (!model.tags || own == null) return null;
  return {
    title: `A micro F1 of ${score(own)}, where guessing has ${score(baseline)}`,
    text: "That figure is 1 if every true tag is given and no other, and 0 if no true tag is.",
    tone: own > baseline ? "" : "caution",
  };
}

function manyClasses(given) {
  const { model, evaluation } = given;
  if (model.tags || model.classes.length === 2) return null;
  const { tone, title } = againstGuessing(given);
  const [mean, unfound] = [evaluation.balanced_accuracy, model.classes.filter((_, at) => evaluation.recall[at] === 0)];
  const named = unfound.length > 3 ? `${count(unfound.length)} of the classes` : unfound.map(quoted).join(" or ");
  const texts = [
    tone && `${title}.`,
    mean != null && `It finds ${percent(mean)} of each class, on average.`,
    unfound.length > 0 && `It finds no row of ${named}.`,
  ];
  return {
    title: `Right on ${percent(1 - evaluation.error_rate)} of the rows, among ${count(model.classes.length)} classes`,
    text: texts.filter(Boolean).join(" "),
    tone,
  };
}

function rankingTitle(label, [least]) {
  if (least >= RANKS_WELL) return { tone: "good", title: `It ranks well: ${quoted(label)} rows tend to come first` };
  if (least > 0.5) return { title: `It ranks ${quoted(label)} rows better than chance` };
  return { tone: "caution", title: `It does not clearly rank ${quoted(label)} rows better than chance` };
}

// Where one class is rare, always answering the other is hard to beat, even for a useful model.
function ranking(given) {
  const { model, evaluation } = given;
  const { auc, auc_interval: interval, average_precision: precision } = evaluation;
  if (model.positive == null || !interval || warns(given, "no_better_than_constant")) return null;
  const tallies = model.classes.map((label) => tally(evaluation, model.classes, label));
  const rare = tallies.find(({ rows, others }) => rows <= RARE * (rows + others));
  const { metric } = model.spec.validation ?? {};
  const ranksOnly = interval[0] > 0.5 && againstGuessing(given).tone !== "good";
  if (!rare && !ranksOnly && metric !== "auc" && metric !== "average_precision") return null;
  const own = rare ?? tallies.find(({ label }) => label === model.positive);
  const { tone, title } = rankingTitle(own.label, interval);
  const texts = [
    rare && `Only ${percent(own.rows / evaluation.rows)} of the rows are ${quoted(own.label)}.`,
    `Given one ${quoted(own.label)} row and one other, it puts the first higher ${percent(auc)} of the time`,
    `(the AUC; expect ${range(interval)}, where chance has 50%).`,
    metric === "average_precision" && `Its average precision is ${score(precision)}.`,
  ];
  const next = `How many it finds depends on where the line is drawn. ${finds(own).replace("It", "As it stands, it")}`;
  return { tone, title, text: texts.filter(Boolean).join(" "), next, needsThreshold: true };
}

// These take the title, and leave the lead's figures in the text.
function doubt(given) {
  if (!given.evaluation.error_interval)
    return { tone: "caution", title: "It was trained on these rows, or some of them" };
  if (warns(given, "no_better_than_constant")) return { tone: "bad", title: "No sign that it beats guessing" };
  return warns(given, "possible_leak") && { tone: "caution", title: "Perhaps too good to be true" };
}

// `given` has the `model`, an `evaluation` with its `warnings`, whether that `isHeldOut`, and any other `threshold`.
export function leadOf(given) {
  const lead = [...ASKED_FOR, tags, manyClasses, ranking, againstGuessing].map((rule) => rule(given)).find(Boolean);
  const doubted = doubt(given);
  return doubted ? { ...lead, ...doubted, text: lead.text && `${lead.title}. ${lead.text}` } : lead;
}
