// Line charts, by uPlot. `draw` takes a list of [x, y] points for each of the `labels`.

import { h, number } from "./dom.js";

export const COLOURS = ["#1f5fbf", "#c8570a", "#1c8a55", "#8a3fb3", "#b3265c", "#5a6675"];

// At most about five powers of ten.
function decades(_, __, least, most) {
  const [first, last] = [Math.ceil(Math.log10(least) - 1e-9), Math.floor(Math.log10(most) + 1e-9)];
  const stride = Math.max(1, Math.ceil((last - first) / 5));
  return Array.from({ length: Math.floor((last - first) / stride) + 1 }, (_, index) => 10 ** (last - index * stride));
}

// With as many digits as it takes to tell them apart.
function tickLabels(_, ticks) {
  let digits = 3;
  while (digits < 15 && ticks.some((tick) => Math.abs(number(tick, digits) - tick) > Math.abs(ticks[1] - ticks[0]) / 100)) digits++;
  return ticks.map((tick) => number(tick, digits));
}

// `shaded` fills the space between the first two lines.
export function chart({ x, y, logX = false, logY = false, labels, shaded = false, signal }) {
  const element = h("div", { role: "img", "aria-label": `${y} against ${x}` });
  const axis = (label, size, space, log) => ({
    ...(log && { splits: decades, filter: (_, ticks) => ticks }),
    label,
    labelSize: 20,
    size,
    space,
    stroke: "#5a6675",
    grid: { stroke: "#eef0f4" },
    ticks: { show: false },
    values: tickLabels,
  });
  const widest = (_, texts) => 14 + 7.5 * Math.max(4, ...(texts ?? []).map((text) => text.length));
  const hasFewPoints = (plot, index) => plot.data[index].filter((value) => value != null).length <= 12;
  const series = ({ label, colour, dashed, mark, bare }, index) => ({
    label,
    stroke: colour ?? COLOURS[index],
    width: 2,
    dash: dashed ? [6, 5] : [],
    spanGaps: true,
    points: { show: bare ? false : hasFewPoints, size: mark ? 11 : 6, fill: colour ?? COLOURS[index] },
  });
  const plot = new uPlot(
    {
      width: 300,
      height: 260,
      scales: { x: { time: false, ...(logX ? { distr: 3 } : { range: (_, __, most) => [0, most || 1] }) }, y: { distr: logY ? 3 : 1 } },
      axes: [axis(x, 30, 60, logX), axis(y, widest, 32, logY)],
      series: [{}, ...labels.map(series)],
      bands: shaded ? [{ series: [1, 2], fill: "#1f5fbf1a" }] : [],
      legend: { live: false, markers: { dash: (_, index) => (labels[index - 1].dashed ? "dashed" : "solid") } },
      cursor: { show: false },
    },
    [[], ...labels.map(() => [])],
    element,
  );
  const sizer = new ResizeObserver(() => plot.setSize({ width: element.clientWidth || 300, height: 260 }));
  sizer.observe(element);
  signal.addEventListener("abort", () => (sizer.disconnect(), plot.destroy()));

  const shown = ([across, up]) => up != null && !(logX && across <= 0) && !(logY && up <= 0);
  element.draw = (lines) => {
    const tables = lines.map((points) => {
      const sorted = points.filter(shown).sort((one, other) => one[0] - other[0]);
      return [sorted.map(([across]) => across), sorted.map(([, up]) => up)];
    });
    plot.setData(uPlot.join(tables));
  };
  return element;
}
