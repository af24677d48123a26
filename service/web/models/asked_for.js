// The lead of a verdict where the user said what counts: a guarantee, a threshold, costs or class weights.
// Each function gives {title, text, tone}, or nothing if it does not apply. The API has no interval for these figures,
// so they are stated, and never praised.

import { asked, count, number, percent, quoted, score } from "../core/format.js";
import { finds, tally, tallyOfTags } from "./tally.js";

const findsShare = ({ label, recall }) => `Finds ${percent(recall)} of the ${quoted(label)} rows`;

// What it was trained for, if that is not the fewest mistakes.
export function aimOf({ spec: { threshold, guarantee, costs, class_weight: weights } }) {
  const recall = threshold?.recall ?? guarantee?.recall;
  if (recall) return `${asked(recall)} recall`;
  if (threshold?.precision) return `${asked(threshold.precision)} precision`;
  if (threshold === "f1") return "the best F1";
  if (costs) return "the least cost";
  return weights ? "the least weighted error" : null;
}

export function promise({ guarantee, positive }) {
  const confidence = guarantee.confidence && `with ${asked(guarantee.confidence)} confidence`;
  if (guarantee.sets) return `On average, at least ${asked(guarantee.sets)} of its sets hold the true class`;
  if (guarantee.recall)
    return `Finds at least ${asked(guarantee.recall)} of the ${quoted(positive)} rows, ${confidence}`;
  return `At most ${asked(guarantee.error_rate)} of its answers are wrong, ${confidence}`;
}

// The held-out rows all get one answer, whatever the guarantee.
function promised({ model, evaluation, isHeldOut }) {
  const { guarantee, classes, positive } = model;
  if (!guarantee || !isHeldOut) return null;
  const title = promise(model);
  if (guarantee.recall) return { title, text: finds(tally(evaluation, classes, positive)) };
  const text = guarantee.sets
    ? `Each row gets a set of classes, ${number(guarantee.set_size)} on average. ` +
      "The figures below are as if it gave one answer."
    : `It answers about ${percent(guarantee.answered)} of rows, and leaves those that it is unsure of to a person. ` +
      "The figures below are as if it answered every row.";
  return { title, text };
}

function keptPromise({ model: { guarantee, classes, positive }, evaluation }) {
  if (!guarantee) return null;
  const text = `Its guarantee says: ${guarantee.statement}`;
  if (guarantee.sets) return { title: `${percent(evaluation.set_coverage)} of its sets hold the true class`, text };
  if (guarantee.error_rate) {
    const [answered, wrong] = [evaluation.coverage, evaluation.error_rate].map((share) => percent(share));
    return { title: `Answers ${answered} of the rows, and ${wrong} of those wrongly`, text };
  }
  const own = tally(evaluation, classes, positive);
  return own.rows > 0 && { title: findsShare(own), text: `${finds(own)} ${text}` };
}

function goal({ model, evaluation, isHeldOut, threshold }) {
  const kind = ["recall", "precision"].find((name) => model.spec.threshold?.[name] != null);
  const hasOtherTags = evaluation.warnings.some(({ code }) => code === "unknown_tags"); // no list counts those
  if (!kind || threshold != null || hasOtherTags) return null;
  const own = model.tags ? tallyOfTags(evaluation) : tally(evaluation, model.classes, model.positive);
  if (own[kind] == null) return null;
  const [recall, precision, wanted] = [percent(own.recall), percent(own.precision), model.spec.threshold[kind]];
  const titles = model.tags
    ? { recall: `Finds ${recall} of the true tags`, precision: `${precision} of the tags that it gives are right` }
    : { recall: findsShare(own), precision: `${precision} of its ${quoted(own.label)} answers are right` };
  const counts = model.tags
    ? `It finds ${count(own.found)} of ${count(own.rows)} true tags, and ${precision} of those that it gives are right.`
    : finds(own);
  const isMet = own[kind] >= wanted;
  const caveat = isHeldOut && isMet ? " These rows chose the threshold, so new rows may fall short of that." : "";
  const text = `${counts} You asked for a ${kind} of ${asked(wanted)}.${caveat}`;
  return { title: titles[kind], text, tone: isMet ? "" : "caution" };
}

function atThreshold({ model, evaluation, threshold }) {
  const used = threshold ?? model.threshold;
  if (model.positive == null || used == null) return null;
  const own = tally(evaluation, model.classes, model.positive);
  if (!own.rows) return null;
  const f1 = (2 * own.found) / (own.rows + own.found + own.falseAlarms);
  const title =
    threshold == null && model.spec.threshold === "f1"
      ? `An F1 of ${score(f1)} for ${quoted(own.label)}`
      : `${findsShare(own)}, at a threshold of ${number(Number(used), 4)}`;
  return { title, text: finds(own) };
}

function costs({ model: { classes, positive }, evaluation }) {
  const { cost, baseline_cost: baseline } = evaluation;
  if (cost == null) return null;
  const texts = [
    "That is the mean, with the costs that you gave.",
    baseline != null && `Always giving the answer that was cheapest in training costs ${number(baseline)}.`,
    positive != null && finds(tally(evaluation, classes, positive)),
  ];
  const tone = baseline != null && cost >= baseline ? "caution" : "";
  return { title: `Its answers cost ${number(cost)} a row`, text: texts.filter(Boolean).join(" "), tone };
}

function classWeights({ model: { spec, classes }, evaluation }) {
  if (!spec.class_weight || evaluation.balanced_accuracy == null) return null;
  const weights = new Map(spec.class_weight === "balanced" ? [] : Object.entries(spec.class_weight));
  const weightOf = (label) => weights.get(String(label)) ?? 1;
  const [first, second] = classes.toSorted((one, other) => weightOf(other) - weightOf(one));
  const own = tally(evaluation, classes, first);
  if (weightOf(first) > weightOf(second) && own.rows > 0) {
    return { title: findsShare(own), text: `You gave that class the most weight. ${finds(own)}` };
  }
  const present = evaluation.recall.filter((each) => each != null).length;
  return {
    title: `Finds ${percent(evaluation.balanced_accuracy)} of each class, on average`,
    text: `Every class counts alike in that mean, however rare. Guessing gets ${percent(1 / present)}.`,
  };
}

export const ASKED_FOR = [promised, keptPromise, goal, atThreshold, costs, classWeights];
