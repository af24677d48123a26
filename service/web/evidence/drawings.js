// One effect: a curve for a number or a date, bars for levels, and a shaded table for a pair of columns.

import { Chart, GREY } from "../core/chart.js";
import { count, number } from "../core/format.js";
import { Fold } from "../core/forms.js";
import { Some, Table } from "../core/parts.js";
import { html } from "../core/view.js";

const DAY = 86_400_000;
const FIRST_LEVELS = 8;

const reachOf = ([low, high]) => Math.max(-low, high) || 1;

// An effect of exactly 0 comes with the noise of rounding.
function signed(figure, range) {
  if (Math.abs(figure) < 1e-9 * reachOf(range)) return "0";
  return `${figure > 0 ? "+" : ""}${number(figure)}`;
}

function valueText(value, { isLevels, isDate }) {
  if (value === null) return "(missing)";
  if (isLevels) return String(value);
  if (!isDate) return number(value, Number.isInteger(value) ? 15 : 6);
  const moment = new Date(Math.round(value * DAY)).toISOString();
  return moment.replace(/(T00:00)?:[\d.]+Z$/, "").replace("T", " ");
}

export function Curve({ effect: { name, axes, figures, slope }, range }) {
  const [axis] = axes;
  const all = axis.values.map((value, at) => [value, figures[at]]);
  const points = all.filter(([value]) => value !== null).map(([value, y]) => [axis.isDate ? value * DAY : value, y]);
  const zero = { colour: GREY, dashed: true, points: [points[0], points.at(-1)].map(([x]) => [x, 0]) };
  const rows = all.map(([value, figure]) => [valueText(value, axis), signed(figure, range)]);
  return html`
    <${Chart} fitX time=${axis.isDate} x=${name} y="effect on the score" rangeY=${range} lines=${[{ points }, zero]} />
    ${slope != null && html`<small>${slope > 0 && "+"}${number(slope)} for each unit more.</small>`}
    ${axis.values.at(-1) === null && html`<small>If missing: ${signed(figures.at(-1), range)}.</small>`}
    <${Fold} title=${html`Figures<span class="unseen"> of ${name}</span>`}>
      <${Table} label="Effect of ${name}" header=${["Value", "Effect"]} rows=${rows} />
    <//>`;
}

export function Levels({ effect: { name, axes, figures }, range }) {
  const [axis] = axes;
  const [low, high] = range;
  const share = (size) => `${(100 * size) / (high - low || 1)}%`;
  const levels = axis.values.map((value, at) => ({ name: valueText(value, axis), figure: figures[at] }));
  if (!axis.isCalendar) levels.sort((one, other) => Math.abs(other.figure) - Math.abs(one.figure));
  function cells({ name: level, figure }) {
    const style = { marginLeft: share(Math.min(figure, 0) - low), width: share(Math.abs(figure)) };
    return [
      level,
      html`<span class="measure"><span class="track"><span class="bar ${figure < 0 ? "negative" : ""}"
        style=${style} /></span><span class="figure">${signed(figure, range)}</span></span>`,
    ];
  }
  const table = (label, some) =>
    html`<${Table} label=${label} header=${["Value", "Effect"]} rows=${some.map(cells)} />`;
  if (axis.isCalendar || levels.length <= FIRST_LEVELS + 1) return table(`Effect of ${name}`, levels);
  const weaker = levels.slice(FIRST_LEVELS);
  return html`${table(`Effect of ${name}`, levels.slice(0, FIRST_LEVELS))}
    <${Fold} title=${html`${count(weaker.length)} weaker values<span class="unseen"> of ${name}</span>`}>
      <${Some} items=${weaker} size=${20} noun="values of ${name}">
        ${(some) => table(`Weaker effects of ${name}`, some)}
      <//>
    <//>`;
}

// Its shades have a scale of their own, since most pairs are too weak to be seen on that of the curves.
export function Pair({ effect: { name, axes, figures, low, high } }) {
  const [down, across] = axes;
  const reach = reachOf([low, high]);
  const decimals = Math.min(Math.max(2 - Math.floor(Math.log10(reach)), 0), 12);
  function cell(figure) {
    const colour = figure < 0 ? "200 87 10" : "31 95 191";
    const background = `rgb(${colour} / ${(0.55 * Math.abs(figure)) / reach})`;
    const rounded = Number(figure.toFixed(decimals)); // or a tiny one would read "-0.00"
    return html`<span class="shade" style=${{ background }}>${rounded.toFixed(decimals)}</span>`;
  }
  const header = [`${down.name} ↓ ${across.name} →`, ...across.values.map((value) => valueText(value, across))];
  const rows = down.values.map((value, at) => ({ name: valueText(value, down), figures: figures[at] }));
  const cells = (row) => [row.name, ...row.figures.map(cell)];
  return html`<${Some} items=${rows} size=${20} noun="values of ${down.name}">
    ${(some) => html`<${Table} label="Effect of ${name}" header=${header} rows=${some.map(cells)} />`}
  <//>`;
}
