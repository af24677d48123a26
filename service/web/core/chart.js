// Line charts, by uPlot.

import { number } from "./format.js";
import { html, useLayoutEffect, useRef } from "./view.js";

export const COLOURS = ["#1f5fbf", "#c8570a", "#1c8a55", "#8a3fb3", "#b3265c", "#0b7f8f", "#7a6200", "#1b2430"];
export const GREY = "#5a6675";
const HEIGHT = 240;
const MOST_DOTS = 12;
const DAY = 86_400_000;

const colourOf = (line, index) => line.colour ?? COLOURS[index % COLOURS.length];
const hasDots = ({ dashed, points }) => !dashed && points.filter(([, y]) => y != null).length <= MOST_DOTS;

// At most about five powers of ten.
function decades(_plot, _axis, least, most) {
  const [first, last] = [Math.ceil(Math.log10(least) - 1e-9), Math.floor(Math.log10(most) + 1e-9)];
  const stride = Math.max(1, Math.ceil((last - first) / 5));
  return Array.from({ length: Math.floor((last - first) / stride) + 1 }, (_, index) => 10 ** (last - index * stride));
}

// With as many digits as it takes to tell them apart.
export function tickLabels(ticks, percent) {
  const values = ticks.map((tick) => (percent ? 100 * tick : tick));
  const tolerance = Math.abs(values[1] - values[0]) / 100;
  let digits = 3;
  while (digits < 15 && values.some((value) => Math.abs(number(value, digits) - value) > tolerance)) digits++;
  return values.map((value) => number(value, digits) + (percent ? "%" : ""));
}

function timeLabels(_plot, ticks, _axis, _space, step) {
  let parts = { day: "numeric", month: "short", hour: "numeric", minute: "2-digit" };
  if (step < 60_000) parts = { timeStyle: "medium" };
  if (step >= DAY) parts = { dateStyle: "medium" };
  if (step >= 28 * DAY) parts = { month: "short", year: "numeric" };
  if (step >= 365 * DAY) parts = { year: "numeric" };
  return ticks.map((tick) => new Date(tick).toLocaleString([], { ...parts, timeZone: "UTC" }));
}

function axis(label, log, percent) {
  const common = { label, labelSize: 20, stroke: GREY, grid: { stroke: "#eef0f4" }, ticks: { show: false } };
  const values = (_plot, ticks) => tickLabels(ticks, percent);
  return log ? { ...common, values, splits: decades, filter: (_plot, ticks) => ticks } : { ...common, values };
}

function rangeAcross({ time, fitX, shares, lines }) {
  const xs = lines.flatMap(({ points }) => points.map(([x]) => x));
  if (!xs.length) return [0, 1];
  const [least, most] = [xs.reduce((a, b) => Math.min(a, b)), xs.reduce((a, b) => Math.max(a, b))];
  if (!time && !fitX) return [0, 1.01 * (shares ? 1 : most || 1)];
  const margin = (most - least) / 40 || (time ? DAY : 1);
  return [least - margin, most + margin];
}

function rangeUp({ shares, percentY, rangeY, lines }, least, most) {
  if (shares) return [0, 1.02];
  const ends = lines.flatMap(({ points }) => points.flatMap(([, , interval]) => interval ?? []));
  const all = [least, most, ...ends, ...(rangeY ?? [])].filter((value) => value != null);
  if (!all.length) return [0, 1];
  const [low, high] = uPlot.rangeNum(Math.min(...all), Math.max(...all), 0.1, true);
  return percentY ? [Math.max(low, 0), Math.min(high, 1.02)] : [low, high];
}

// A band through the points' intervals. Each dot gets a whisker too, since the band of a single point has no width.
function paintIntervals(plot, line, colour) {
  const { ctx } = plot;
  const place = (x, y) => [plot.valToPos(x, "x", true), plot.valToPos(y, "y", true)];
  const known = line.points.filter(([, , interval]) => interval).sort((one, other) => one[0] - other[0]);
  const [lows, highs] = [0, 1].map((end) => known.map(([x, , interval]) => place(x, interval[end])));
  ctx.save();
  ctx.fillStyle = `${colour}22`;
  ctx.beginPath();
  for (const corner of [...lows, ...highs.toReversed()]) ctx.lineTo(...corner);
  ctx.fill();
  ctx.fillStyle = `${colour}66`;
  if (hasDots(line)) {
    for (const [at, [x, top]] of highs.entries())
      ctx.fillRect(x - uPlot.pxRatio, top, 2 * uPlot.pxRatio, lows[at][1] - top);
  }
  ctx.restore();
}

// `latest` gives the props as they are when the plot is drawn again.
function options(latest) {
  const { x, y, time, logX, logY, percentY, shaded, lines } = latest();
  const widest = (_plot, texts) => 14 + 7.5 * Math.max(3, ...(texts ?? []).map((text) => text.length));
  const series = (line, index) => ({
    label: line.label,
    stroke: colourOf(line, index),
    width: 2,
    dash: line.dashed ? [6, 5] : [],
    spanGaps: true,
    points: { show: () => hasDots(latest().lines[index]), size: line.mark ? 11 : 6, fill: colourOf(line, index) },
  });
  function paint(plot) {
    for (const [index, line] of latest().lines.entries()) paintIntervals(plot, line, colourOf(line, index));
  }
  return {
    width: 300,
    height: HEIGHT,
    cursor: { show: false },
    padding: [null, time ? 40 : null, null, null], // for the right half of the last date
    ms: 1,
    tzDate: (moment) => uPlot.tzDate(new Date(moment), "Etc/UTC"),
    scales: {
      x: logX ? { time: false, distr: 3 } : { time: Boolean(time), range: () => rangeAcross(latest()) },
      y: logY ? { distr: 3 } : { range: (_plot, least, most) => rangeUp(latest(), least, most) },
    },
    axes: [
      { ...axis(x, logX), size: 30, space: 60, ...(time && { space: 110, values: timeLabels }) },
      { ...axis(y, logY, percentY), size: widest, space: 32 },
    ],
    series: [{}, ...lines.map(series)],
    bands: shaded ? [{ series: [1, 2], fill: "#1f5fbf1a" }] : [],
    hooks: { drawAxes: [paint] },
    legend: {
      show: lines.some(({ label }) => label != null),
      live: false,
      markers: { dash: (_plot, index) => (lines[index - 1].dashed ? "dashed" : "solid") },
    },
  };
}

// uPlot keeps one point for each x, so the points of an upright stretch are set a hair apart.
function table(points, { logX, logY }) {
  const shown = points
    .filter(([x, y]) => y != null && !(logX && x <= 0) && !(logY && y <= 0))
    .sort((one, other) => one[0] - other[0]);
  const hair = logX || !shown.length ? 0 : 1e-10 * (shown.at(-1)[0] - shown[0][0] || 1);
  return [shown.map(([x], at) => x + at * hair), shown.map(([, y]) => y)];
}

// `x` and `y` name the axes. Each of `lines` has `points` of [x, y] or [x, y, [low, high]], and may have a `label`
// for the legend, a `colour`, `dashed` and `mark` (large dots).
// The x axis starts at 0, unless it is `logX`, `fitX` or `time` (milliseconds, shown in UTC).
// The y axis may be `logY` or `percentY`, and spans at least `rangeY`. With `shares`, both axes run from 0 to 1.
// `shaded` fills the space between the first two lines.
export function Chart(props) {
  const [element, plot, latest] = [useRef(), useRef(), useRef()];
  latest.current = props;
  const { x, y, time, logY, percentY, lines } = props;
  useLayoutEffect(() => {
    const settings = options(() => latest.current);
    const own = new uPlot(settings, [[], ...lines.map(() => [])], element.current);
    let frame;
    // A new width may wrap the legend, and an observer must not change the size of what it observes.
    const sizer = new ResizeObserver(([{ contentRect }]) => {
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(() => own.setSize({ width: contentRect.width || 300, height: HEIGHT }));
    });
    plot.current = own;
    sizer.observe(element.current);
    return () => {
      sizer.disconnect();
      cancelAnimationFrame(frame);
      own.destroy();
    };
  }, [JSON.stringify([x, y, time, logY, percentY, lines.map(({ label }) => label)])]);
  useLayoutEffect(() => plot.current.setData(uPlot.join(lines.map(({ points }) => table(points, props)))));
  return html`<div class="chart" ref=${element} role="img" aria-label="${y} against ${x}" />`;
}
