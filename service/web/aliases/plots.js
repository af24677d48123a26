// The monitor's figures over time.

import { Chart, COLOURS, GREY } from "../core/chart.js";
import { METRICS, metricHeading, shortId } from "../core/format.js";
import { html } from "../core/view.js";
import { LENGTHS, metricsIn } from "./periods.js";

const MOST_MODELS = 4; // the latest. The table has them all
const timeOf = ({ start }) => Date.parse(start);

// Each model's held-out figure, as a level over the periods from its first answer to its last.
function heldOutLines(field, periods, span, models) {
  const ids = [...new Set(periods.flatMap(({ model_ids: own }) => own.toReversed()))];
  const known = ids.filter((id) => models.get(id)?.validation?.[field] != null);
  return known.slice(0, MOST_MODELS).map((id, at) => {
    const times = periods.filter(({ model_ids: own }) => own.includes(id)).map(timeOf);
    const ends = [times.at(-1) - LENGTHS[span] / 2, times[0] + LENGTHS[span] / 2];
    const points = ends.map((time) => [time, models.get(id).validation[field]]);
    return { label: `held out, ${shortId(id)}`, dashed: true, colour: at ? COLOURS[at] : GREY, points };
  });
}

// The monitor leaves out periods without rows, and a line straight across those would hide the silence.
function volume(periods, span, field) {
  const length = LENGTHS[span];
  return periods.flatMap((period, at) => {
    const [time, before] = [timeOf(period), timeOf(periods[at + 1] ?? period)];
    const skipped = Math.round((time - before) / length) - 1;
    const silent = [time - length, before + length].slice(0, Math.max(skipped, 0));
    return [[time, period[field]], ...silent.map((each) => [each, 0])];
  });
}

export function Plots({ periods, span, models }) {
  if (periods.length < 2) return html`<p class="faint">Charts appear once there are rows from two ${span}s.</p>`;
  const x = `Start of the ${span} (UTC)`;
  function chart(field) {
    const { interval } = METRICS[field];
    const points = periods.map((each) => [timeOf(each), each.evaluation?.[field], each.evaluation?.[interval]]);
    const lines = [{ label: "live", points }, ...heldOutLines(field, periods, span, models)];
    const scale = field === "error_rate" && { percentY: true, rangeY: [0, 0.01] };
    return html`<${Chart} key=${field} time x=${x} y=${metricHeading(field)} lines=${lines} ...${scale} />`;
  }
  const rows = [
    { label: "logged", points: volume(periods, span, "rows") },
    { label: "with an outcome", points: volume(periods, span, "labelled"), colour: COLOURS[2] },
  ];
  return html`<div class="pair">
    ${metricsIn(periods).map(chart)}
    <${Chart} key="rows" time x=${x} y="Rows" lines=${rows} rangeY=${[0, 5]} />
  </div>`;
}
