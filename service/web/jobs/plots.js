// Jobs' progress as curves. Several are drawn together only if they minimise the same objective.

import { Chart, COLOURS, GREY } from "../core/chart.js";
import { shortId } from "../core/format.js";
import { Card } from "../core/parts.js";
import { html } from "../core/view.js";

// The events of the model's own fit, or until that begins those of the path that chooses λ, or of the fit in hand.
function historyOf({ events }) {
  const measured = events.filter(({ objective }) => objective != null);
  const stage =
    ["fit", "path"].find((name) => measured.some((event) => event.stage === name)) ?? measured.at(-1)?.stage;
  const own = measured.filter((event) => event.stage === stage);
  const beginsAgain = (event, at) =>
    at && (event.seconds < own[at - 1].seconds || (stage !== "path" && event.iteration < own[at - 1].iteration));
  const history = own.slice(Math.max(own.findLastIndex(beginsAgain), 0));
  // The last event is given again once the folds are done, and their time is not this fit's.
  return history.filter(
    (event, at) =>
      !at || ["iteration", "objective", "duality_gap"].some((name) => event[name] !== history[at - 1][name]),
  );
}

const line = (history, figure) => history.map((event) => [event.seconds - history[0].seconds, figure(event)]);
const bound = (event) => (event.duality_gap == null ? null : event.objective - event.duality_gap);

export function Plots({ jobs, note }) {
  const histories = jobs.map(historyOf);
  const [all, isAlone] = [histories.flat(), jobs.length === 1];
  if (!all.length) return null;
  const isPath = all.every(({ stage }) => stage === "path");
  const isProved = !isPath && all.some(({ duality_gap: gap }) => gap != null);
  const hasEpsilon = all.some(({ epsilon_reached: reached }) => reached != null);
  const lines = (label, figure, colour, dashed) =>
    histories.map((history, at) => ({
      ...{ label: isAlone ? label : `${shortId(jobs[at].id)} ${label}`, colour: COLOURS[isAlone ? colour : at] },
      ...{ dashed, points: line(history, figure) },
    }));
  const objectives = [
    ...lines("objective", (event) => event.objective, 0),
    ...(isProved ? lines("proved lower bound", bound, 1, true) : []),
    ...(isAlone && all.some(({ risk, objective }) => risk !== objective)
      ? lines("risk", (event) => event.risk, 2)
      : []),
  ];
  const second = hasEpsilon
    ? lines("ε", (event) => event.epsilon_reached, 0)
    : lines("error rate", (event) => event.error_rate, 0);
  const [target, end] = [jobs[0].spec.epsilon, Math.max(...second.map(({ points }) => points.at(-1)?.[0] ?? 0))];
  if (isProved && isAlone) second.push(...lines("duality gap", (event) => event.duality_gap, 1));
  if (isProved && isAlone && typeof target === "number")
    second.push({
      label: "target for ε",
      colour: GREY,
      dashed: true,
      points: [
        [0, target],
        [end, target],
      ],
    });
  const titles = isProved
    ? ["The objective and its proved lower bound", "ε, the gap as a share of the objective"]
    : [
        isPath ? "The objective, as λ falls" : "The objective",
        hasEpsilon ? "ε, the distance that is left" : "The error rate",
      ];
  return html`<div class="pair">
    <${Card} title=${titles[0]} note=${note}><${Chart} x="seconds" y="objective" lines=${objectives} shaded=${isAlone && isProved} /><//>
    <${Card} title=${titles[1]}><${Chart} x="seconds" y=${hasEpsilon ? "ε" : "error rate"} logY=${hasEpsilon} lines=${second} /><//>
  </div>`;
}
