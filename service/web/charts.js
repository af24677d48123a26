// Line charts, by uPlot. `draw` takes a list of [x, y] points for each of the `labels`.

import { h, number } from "./dom.js";

export const COLOURS = ["#1f5fbf", "#c8570a", "#1c8a55", "#8a3fb3", "#b3265c", "#5a6675"];

// At most about five powers of ten.
function decades(_, __, least, most) {
  const [first, last] = [Math.ceil(Math.log10(least) - 1e-9), Math.floor(Math.log10(most) + 1e-9)];
  const stride = Math.max(1, Math.ceil((last - first) / 5));
  return Array.from({ length: Math.floor((last - first) / stride) + 1 }, (_, index) => 10 ** (last - index * stride));
}

export function chart({ x, y, logX = false, logY = false, labels, signal }) {
  const element = h("div", { role: "img", "aria-label": `${y} against ${x}` });
  const axis = (label, size, log) => ({
    ...(log && { splits: decades, filter: (_, ticks) => ticks }),
    label,
    size,
    stroke: "#5a6675",
    grid: { stroke: "#eef0f4" },
    ticks: { show: false },
    values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : number(tick))),
  });
  const series = ({ label, colour, dashed, mark }, index) => ({
    label,
    stroke: colour ?? COLOURS[index],
    width: 2,
    dash: dashed ? [6, 5] : [],
    spanGaps: true,
    points: mark ? { show: true, size: 11, fill: colour ?? COLOURS[index] } : { show: false },
  });
  const plot = new uPlot(
    {
      width: 300,
      height: 260,
      scales: { x: { time: false, ...(logX ? { distr: 3 } : { range: (_, __, most) => [0, most || 1] }) }, y: { distr: logY ? 3 : 1 } },
      axes: [axis(x, 30, logX), axis(y, 58, logY)],
      series: [{}, ...labels.map(series)],
      legend: { live: false },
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
