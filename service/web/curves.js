// Jobs' progress as curves: the fit in hand, and below it the path that chose λ.

import { chart, COLOURS } from "./charts.js";
import { pair, section } from "./dom.js";

export function curves(jobs, certified, signal) {
  const fitTitles = certified ? ["The optimum lies between these lines", "Relative gap, against its target"] : ["Objective", "Error rate"];
  const { epsilon } = jobs[0].spec;
  const target = certified && typeof epsilon === "number" ? epsilon : null;
  const fit = plots(jobs.length, { certified, target, titles: fitTitles, x: "seconds of this fit", signal });
  const pathTitles = ["Choosing λ: the objective as λ falls", "Choosing λ: the relative gap on the way"];
  const path = plots(jobs.length, { certified, titles: pathTitles, x: "seconds", signal });

  function add(index, event) {
    // The folds follow the same path, or come after the model's own fit.
    const hasModel = path.histories[index].length || fit.histories[index].at(-1)?.stage === "fit";
    if (event.stage === "validation" && hasModel) return;
    const own = event.stage === "path" ? path : fit;
    const history = own.histories[index];
    const last = history.at(-1);
    const isNewFit = own === fit && last && (last.stage !== event.stage || event.iteration < last.iteration);
    const isNewAttempt = last && event.seconds < last.seconds;
    if (isNewFit || isNewAttempt) history.length = 0;
    history.push(event);
    own.redraw();
  }
  return { elements: [fit.element, path.element], add };
}

// Two plots, which stay hidden until there is something to show.
function plots(count, { certified, target = null, titles, x, signal }) {
  const histories = Array.from({ length: count }, () => []);
  const alone = count === 1;
  const named = (name, index) => (alone ? name : `${index + 1}. ${name}`);
  const bounds = histories.flatMap((_, index) => [
    { label: named("objective", index), colour: COLOURS[index] },
    ...(certified ? [{ label: named("dual bound", index), colour: COLOURS[alone ? 1 : index], dashed: true }] : []),
  ]);
  const second = certified ? "ε" : "error rate";
  const targets = target == null ? [] : [{ label: "target", colour: COLOURS.at(-1), dashed: true, bare: true }];
  const left = chart({ x, y: "objective", labels: bounds, shaded: alone && certified, signal });
  const labels = [...histories.map((_, index) => ({ label: named(second, index) })), ...targets];
  const right = chart({ x, y: second, logY: certified, labels, signal });
  const element = pair(section(titles[0], left), section(titles[1], right));
  element.hidden = true;

  const line = (history, figure) => history.map((event) => [event.seconds - history[0].seconds, figure(event)]);
  const bound = (event) => (event.duality_gap == null ? null : event.objective - event.duality_gap);
  function draw() {
    element.hidden = false;
    const measures = certified ? [(event) => event.objective, bound] : [(event) => event.objective];
    left.draw(histories.flatMap((history) => measures.map((figure) => line(history, figure))));
    const lines = histories.map((history) => line(history, (event) => (certified ? event.epsilon_reached : event.error_rate)));
    const end = Math.max(0, ...lines.flat().map(([seconds]) => seconds));
    right.draw([...lines, ...targets.map(() => [[0, target], [end, target]])]);
  }
  let frame;
  return { element, histories, redraw: () => (cancelAnimationFrame(frame), (frame = requestAnimationFrame(draw))) };
}
