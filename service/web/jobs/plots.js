// Jobs' progress as curves. Several are drawn together only if they minimise the same objective.

import { Chart, GREY } from "../core/chart.js";
import { count, number, percent } from "../core/format.js";
import { Fold } from "../core/forms.js";
import { Card, Table } from "../core/parts.js";
import { html } from "../core/view.js";

const ROWS_AS_TEXT = 10; // of each job

// The events of the model's own fit, or until that begins those of the path that chooses λ, or of the fit in hand.
export function historyOf({ events }) {
  const measured = events.filter(({ objective }) => objective != null);
  const stage =
    ["fit", "path"].find((name) => measured.some((event) => event.stage === name)) ?? measured.at(-1)?.stage;
  const own = measured.filter((event) => event.stage === stage);
  const beginsAgain = (event, at) =>
    at && (event.seconds < own[at - 1].seconds || (stage !== "path" && event.iteration < own[at - 1].iteration));
  const history = own.slice(Math.max(own.findLastIndex(beginsAgain), 0));
  // The last event is given again once the folds are done, and their time is not this fit's.
  const isNew = (event, at) =>
    !at || ["iteration", "objective", "duality_gap"].some((name) => event[name] !== history[at - 1][name]);
  return history.filter(isNew).map((event) => ({
    ...event,
    seconds: event.seconds - history[0].seconds,
    bound: event.duality_gap == null ? null : event.objective - event.duality_gap,
  }));
}

const points = (history, figure) => history.map((event) => [event.seconds, event[figure]]);

// The lines of both charts. `distance` is the figure of the second.
function linesOfOne(history, { epsilon: target }, distance, isProved) {
  const line = (label, figure) => ({ label, points: points(history, figure) });
  const first = [line("objective", "objective")];
  const second = [line(distance === "error_rate" ? "error rate" : "ε", distance)];
  if (isProved) {
    first.push({ ...line("proved lower bound", "bound"), dashed: true });
    second.push(line("duality gap", "duality_gap"));
  }
  if (history.some(({ risk, objective }) => risk !== objective)) first.push(line("risk", "risk"));
  if (isProved && typeof target === "number") {
    const ends = [0, history.at(-1).seconds].map((seconds) => [seconds, target]);
    second.push({ label: "target for ε", colour: GREY, dashed: true, points: ends });
  }
  return [first, second];
}

function linesOfSeveral(histories, names, distance) {
  const lines = (figure) => histories.map((history, at) => ({ label: names[at], points: points(history, figure) }));
  return [lines("objective"), lines(distance)];
}

function AsText({ histories, names, distance }) {
  const [heading, show] = distance === "error_rate" ? ["Error rate", percent] : ["ε", number];
  const rows = histories.flatMap((history, job) => {
    const stride = Math.ceil(history.length / ROWS_AS_TEXT);
    const some = history.filter((_, at) => (history.length - 1 - at) % stride === 0);
    return some.map((event) => [
      `${names ? `${names[job]}: ` : ""}${count(event.iteration)}`,
      number(event.seconds),
      number(event.objective, 6),
      show(event[distance]),
    ]);
  });
  return html`<${Fold} title="The curves as figures">
    <${Table} label="Points of the curves" header=${["Iteration", "Seconds", "Objective", heading]} rows=${rows} />
  <//>`;
}

// One job needs its `family`, and several need their `names`.
export function Plots({ jobs, family, names }) {
  const histories = jobs.map(historyOf);
  const all = histories.flat();
  if (!all.length) return null;
  const isPath = all.every(({ stage }) => stage === "path");
  const isProved = !isPath && all.some(({ bound }) => bound != null);
  const hasEpsilon = all.some(({ epsilon_reached: reached }) => reached != null);
  const distance = hasEpsilon ? "epsilon_reached" : "error_rate";
  const [first, second] = names
    ? linesOfSeveral(histories, names, distance)
    : linesOfOne(histories[0], jobs[0].spec, distance, isProved);
  const rows = family?.out_of_bag ? "out-of-bag" : "training";
  const what = family?.out_of_bag ? "Here it is the risk on out-of-bag rows." : "What training minimises.";
  const note = names ? "These jobs minimise the same one." : (family.progress_note ?? what);
  return html`<div class="pair">
    <${Card} title="The objective${isPath ? ", as λ falls" : ""}" note=${note}>
      <${Chart} x="seconds" y="objective" lines=${first} shaded=${isProved && !names} />
    <//>
    <${Card} title=${hasEpsilon ? "ε, the distance that is left" : `The error rate on ${rows} rows`}
      note=${isProved && "The objective can still fall by the duality gap at most. ε is the gap as a share of it."}>
      <${Chart} x="seconds" y=${hasEpsilon ? "ε" : "error rate"} logY=${hasEpsilon} percentY=${!hasEpsilon}
        lines=${second} />
      <${AsText} histories=${histories} names=${names} distance=${distance} />
    <//>
  </div>`;
}
