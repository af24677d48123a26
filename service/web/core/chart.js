// Line charts, by uPlot.

import { number } from "./format.js";
import { html, useLayoutEffect, useRef } from "./view.js";

export const COLOURS = ["#1f5fbf", "#c8570a", "#1c8a55", "#8a3fb3", "#b3265c", "#0b7f8f", "#7a6200", "#1b2430"];
export const GREY = "#5a6675";
const HEIGHT = 240;

// At most about five powers of ten.
function decades(_, __, least, most) {
  const [first, last] = [Math.ceil(Math.log10(least) - 1e-9), Math.floor(Math.log10(most) + 1e-9)];
  const stride = Math.max(1, Math.ceil((last - first) / 5));
  return Array.from({ length: Math.floor((last - first) / stride) + 1 }, (_, index) => 10 ** (last - index * stride));
}

// With as many digits as it takes to tell them apart.
function tickLabels(_, ticks) {
  let digits = 3;
  while (
    digits < 15 &&
    ticks.some((tick) => Math.abs(number(tick, digits) - tick) > Math.abs(ticks[1] - ticks[0]) / 100)
  )
    digits++;
  return ticks.map((tick) => number(tick, digits));
}

function options({ x, y, logX, logY, shares, shaded, lines }) {
  const axis = (label, size, space, log) => ({
    ...(log && { splits: decades, filter: (_, ticks) => ticks }),
    ...{
      label,
      labelSize: 20,
      size,
      space,
      stroke: GREY,
      grid: { stroke: "#eef0f4" },
      ticks: { show: false },
      values: tickLabels,
    },
  });
  const widest = (_, texts) => 14 + 7.5 * Math.max(3, ...(texts ?? []).map((text) => text.length));
  const hasFewPoints = (plot, index) => plot.data[index].filter((value) => value != null).length <= 12;
  const series = ({ label, colour, dashed, mark }, index) => ({
    ...{ label, stroke: colour ?? COLOURS[index], width: 2, dash: dashed ? [6, 5] : [], spanGaps: true },
    points: { show: dashed ? false : hasFewPoints, size: mark ? 11 : 6, fill: colour ?? COLOURS[index] },
  });
  const across = logX ? { distr: 3 } : { range: (_, __, most) => [0, shares ? 1.01 : most || 1] };
  return {
    ...{ width: 300, height: HEIGHT, cursor: { show: false } },
    scales: { x: { time: false, ...across }, y: shares ? { range: [0, 1.02] } : { distr: logY ? 3 : 1 } },
    axes: [axis(x, 30, 60, logX), axis(y, widest, 32, logY)],
    series: [{}, ...lines.map(series)],
    bands: shaded ? [{ series: [1, 2], fill: "#1f5fbf1a" }] : [],
    legend: { live: false, markers: { dash: (_, index) => (lines[index - 1].dashed ? "dashed" : "solid") } },
  };
}

// uPlot keeps one point for each x, so the points of an upright stretch are set a hair apart.
function table(points, { logX, logY }) {
  const shown = points
    .filter(([x, y]) => y != null && !(logX && x <= 0) && !(logY && y <= 0))
    .sort((one, other) => one[0] - other[0]);
  return [shown.map(([x], at) => (logX ? x : x + at * 1e-10)), shown.map(([, y]) => y)];
}

// Each of `lines` has a `label` and `points` of [x, y]. `shaded` fills the space between the first two. With `shares`, both axes end at 1.
export function Chart(props) {
  const [element, plot] = [useRef(), useRef()];
  useLayoutEffect(() => {
    const own = (plot.current = new uPlot(options(props), [[], ...props.lines.map(() => [])], element.current));
    const sizer = new ResizeObserver(([{ contentRect }]) =>
      own.setSize({ width: contentRect.width || 300, height: HEIGHT }),
    );
    sizer.observe(element.current);
    return () => (sizer.disconnect(), own.destroy());
  }, [props.y, props.logY, props.lines.map(({ label }) => label).join()]);
  useLayoutEffect(() => plot.current.setData(uPlot.join(props.lines.map(({ points }) => table(points, props)))));
  return html`<div class="chart" ref=${element} role="img" aria-label="${props.y} against ${props.x}" />`;
}
