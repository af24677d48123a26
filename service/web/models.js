// Models: what is proved of one, and what it has learnt.

import { call, download } from "./api.js";
import { chart } from "./charts.js";
import { bars, faint, figures, form, h, link, number, pair, percent, row, section, table, warnings, when } from "./dom.js";
import { capabilities, errorName } from "./families.js";
import { describe, list } from "./lists.js";
import { featureName, trial } from "./trial.js";

export async function modelsPage() {
  const cells = (model) => [
    link(`models/${model.id}`, describe(model.spec)),
    percent(model.validation?.error_rate),
    number(model.metrics.duality_gap),
    when(model.created_at),
  ];
  const header = ["Model", "Held-out error", "Duality gap", "Made"];
  return [h("h1", {}, "Models"), section(null, await list("models", header, cells, ["No model yet. ", link("datasets", "Train one")]))];
}

export async function modelPage(signal, name) {
  const [model, { familyOf }] = await Promise.all([call(`models/${name}`), capabilities()]);
  const family = familyOf(model.spec);
  const items = async (route) => (await call(`models/${model.id}/${route}`)).items;
  const ranking = ["coefficients", "importances"].find((ability) => family.abilities.includes(ability));
  const stored = call(`datasets/${model.dataset_id}`).catch(() => null); // a model outlives its dataset
  const tried = model.candidates > 0 && items("leaderboard");
  const [path, ranked, dataset, board] = await Promise.all([items("path"), ranking && items(`${ranking}?limit=500`), stored, tried]);
  const { validation, metrics } = model;
  const summary = figures({
    ...(validation && { "held-out error": percent(validation.error_rate) }),
    ...(validation?.log_loss != null && { "held-out log loss": number(validation.log_loss, 4) }),
    ...(validation?.baseline_error_rate != null && { "baseline error": percent(validation.baseline_error_rate) }),
    [errorName(family)]: percent(metrics.error_rate),
    ...(model.lambda != null && { "λ": number(model.lambda) }),
    seconds: number(metrics.solve_seconds),
  });
  const solver = h("p", {}, h("b", {}, model.solver), ". ", model.solver_reason);
  const sources = faint(link(`jobs/${model.job_id}`, "Its job"), " · ", link(`datasets/${model.dataset_id}`, "Its dataset"));
  return [
    h("h1", {}, describe(model.spec)),
    warnings(model.warnings),
    pair(section("Certificate", certificate(model)), section("Solver", solver, summary, sources)),
    board && leaderboard(board),
    path.length > 1 && pathCharts(path, model.lambda, signal),
    (ranked || validation) && pair(ranked && largest(model, ranking, ranked.slice(0, 10)), validation && confusion(model)),
    section("Try it", trial(model, family, ranked ?? [], dataset)),
  ];
}

function certificate({ id, metrics, converged, stop_reason: reason }) {
  const { objective, duality_gap: gap, epsilon_reached: reached } = metrics;
  const stopped = !converged && ` It stopped early (${reason}).`;
  if (gap == null) {
    return h("p", {}, "This model has no proof of optimality, which needs a convex problem with a penalty.", stopped);
  }
  const roundedUp = { style: "percent", maximumSignificantDigits: 2, roundingMode: "ceil" };
  const share = Math.max(reached, 1e-8).toLocaleString("en", roundedUp);
  const roundedDown = { maximumSignificantDigits: 7, roundingMode: "floor", useGrouping: false };
  const least = Number((objective - gap).toLocaleString("en", roundedDown));
  async function save() {
    const href = URL.createObjectURL(await download(`models/${id}/certificate`));
    h("a", { href, download: "certificate.npz" }).click();
    URL.revokeObjectURL(href);
  }
  return [
    h("p", {}, "On the training rows, no model of this kind can have an objective more than ", h("b", {}, share), " below this one's. Anyone can check that from the certificate.", stopped),
    figures({ objective: number(objective, 7), "proved lower bound": number(least, 7) }),
    form(save, row(h("button", {}, "Download the certificate"))),
  ];
}

function leaderboard(entries) {
  const cells = ({ candidate, log_loss: loss, error_rate: wrong, auc, seconds, weight }) =>
    [candidate, number(loss, 4), percent(wrong), number(auc, 4), number(seconds, 2), weight ? percent(weight) : ""];
  const header = ["Candidate", "Log loss", "Error", "AUC", "Seconds", "Weight"];
  return section("Leaderboard", faint("All that was tried, on the same held-out rows."), table(header, entries.map(cells)));
}

function pathCharts(path, lambda, signal) {
  function plot(title, options, across, up) {
    const element = chart({ ...options, logX: true, labels: [{ label: "path" }, { label: "chosen", mark: true }], signal });
    const points = (some) => some.map((point) => [point[across], point[up]]);
    element.draw([points(path), points(path.filter((point) => point.lambda === lambda))]);
    return section(title, element);
  }
  return pair(
    plot("Risk against complexity", { x: "complexity", y: "training risk" }, "complexity", "risk"),
    plot("Held-out error against λ", { x: "λ", y: "error rate" }, "lambda", "validation_error_rate"),
  );
}

function largest({ classes }, ranking, ranked) {
  if (ranking === "importances") {
    return section("Most important columns", bars(["Column", "Share"], ranked.map((each) => [featureName(each), each.importance])));
  }
  const side = (each) => ` → ${each.class}` + (each.against == null ? "" : ` against ${each.against}`);
  const name = (each) => featureName(each) + (classes.length > 2 ? side(each) : "");
  const note = faint("For scaled features.", classes.length === 2 && ` Above 0 speaks for ${classes[1]}.`);
  return section("Largest coefficients", note, bars(["Feature", "Weight"], ranked.map((each) => [name(each), each.scaled_weight])));
}

function confusion({ classes, validation }) {
  const [low, high] = validation.error_interval.map(percent);
  const note = faint(`On ${validation.rows} held-out rows. The true error is likely between ${low} and ${high}.`);
  const shown = classes.slice(0, 30);
  const cells = (label, index) => [
    h("b", {}, String(label)),
    ...shown.map((_, other) => h(index === other ? "b" : "span", {}, validation.confusion[index][other])),
  ];
  const rest = classes.length > shown.length && faint(`The first ${shown.length} of ${classes.length} classes.`);
  const matrix = table(["True ↓ predicted →", ...shown.map(String)], shown.map(cells));
  matrix.classList.toggle("many-classes", classes.length > 6);
  return section("Confusion matrix", note, matrix, rest);
}
