// The figure that a verdict leads with: what the user asked for, or else what suits the classes.
// A title praises only what the whole of an interval bears out.

import { count, percent, quoted, score } from "../core/format.js";
import { ASKED_FOR } from "./asked_for.js";
import { finds, tally } from "./tally.js";

const RARE = 0.2; // of the rows
const RANKS_WELL = 0.7; // an AUC

const warns = ({ warnings }, code) => warnings.some((warning) => warning.code === code);

function againstGuessing({ evaluation }) {
  const { error_rate: wrong, error_interval: interval, baseline_error_rate: baseline } = evaluation;
  if (baseline == null || !interval) return { title: `Wrong on ${percent(wrong)} of the rows` };
  if (interval[1] < baseline) return { tone: "good", title: "Clearly better than guessing" };
  if (interval[0] > baseline) return { tone: "caution", title: "More mistakes than guessing" };
  return { tone: "caution", title: "Not clearly better than guessing" };
}

// Of many tags, few rows have all right, so the error says little.
function tags({ model, evaluation: { micro_f1: own, baseline_micro_f1: baseline } }) {
  if (!model.tags || own == null) return null;
  return {
    title: `A micro F1 of ${score(own)}, where guessing has ${score(baseline)}`,
    text: "Micro F1 is 1 if it gives every true tag and no other, and 0 if it gives no true tag.",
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

// An earlier release kept no interval of the AUC.
function rankingTitle(label, { auc, auc_interval: interval }) {
  const rows = `${quoted(label)} rows`;
  if (!interval) return { title: `It ranks ${rows} with an AUC of ${score(auc)}` };
  if (interval[0] >= RANKS_WELL) return { tone: "good", title: `It ranks well: ${rows} tend to come first` };
  if (interval[0] > 0.5) return { title: `It ranks ${rows} better than chance` };
  return { tone: "caution", title: `It does not clearly rank ${rows} better than chance` };
}

// Where one class is rare, always answering the other is hard to beat, even for a useful model.
function ranking(given) {
  const { model, evaluation } = given;
  if (model.positive == null || evaluation.auc == null || warns(given, "no_better_than_constant")) return null;
  const tallies = model.classes.map((label) => tally(evaluation, model.classes, label));
  const rare = tallies.find(({ rows, others }) => rows <= RARE * (rows + others));
  const ranksOnly = evaluation.auc_interval?.[0] > 0.5 && againstGuessing(given).tone !== "good";
  if (!rare && !ranksOnly && !["auc", "average_precision"].includes(model.spec.validation?.metric)) return null;
  const own = rare ?? tallies.find(({ label }) => label === model.positive);
  const texts = [
    rare && `Only ${percent(own.rows / (own.rows + own.others))} of the rows are ${quoted(own.label)}.`,
    `Given a ${quoted(own.label)} row and another, it orders them rightly ${percent(evaluation.auc)} of the time`,
    "(the AUC; chance gets 50%).",
  ];
  const advice = given.isHeldOut ? "To change that, choose a threshold below." : "Another threshold would change that.";
  const text = texts.filter(Boolean).join(" ");
  return { ...rankingTitle(own.label, evaluation), text, next: `${finds(own)} ${advice}`, needsThreshold: true };
}

// These take the title, and leave the lead's figures in the text.
function doubt(given) {
  if (!given.evaluation.error_interval)
    return { tone: "caution", title: "It was trained on some or all of these rows" };
  if (warns(given, "no_better_than_constant")) return { tone: "bad", title: "No sign that it beats guessing" };
  return warns(given, "possible_leak") && { tone: "caution", title: "Perhaps too good to be true" };
}

// `given` has the `model`, an `evaluation` with its `warnings`, whether that `isHeldOut`, and any other `threshold`.
export function leadOf(given) {
  const lead = [...ASKED_FOR, tags, manyClasses, ranking, againstGuessing].map((rule) => rule(given)).find(Boolean);
  const doubted = doubt(given);
  return doubted ? { ...lead, ...doubted, text: lead.text && `${lead.title}. ${lead.text}` } : lead;
}
