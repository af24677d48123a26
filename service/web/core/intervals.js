// Estimates with their intervals, one to a row, drawn against a line of reference. It is a table, so all is text too.

import { GREY, tickLabels } from "./chart.js";
import { number } from "./format.js";
import { html } from "./view.js";

const MARGIN = 7; // percent of the width on each side, which leaves room for the outermost labels
const FARTHEST = 1000; // times or parts of 1. On a logarithmic scale, one vast interval would flatten all the others

function evenTicks(least, most) {
  const power = 10 ** Math.floor(Math.log10((most - least) / 4));
  const step = [1, 2, 5, 10].map((times) => times * power).find((each) => (most - least) / each <= 5);
  const first = Math.ceil(least / step);
  return Array.from({ length: Math.floor(most / step) - first + 1 }, (_, at) => (first + at) * step);
}

function logTicks(least, most) {
  if (most / least < 5) return evenTicks(least, most);
  let round = [1];
  if (most / least < 200) round = [1, 3];
  if (most / least < 40) round = [1, 2, 5];
  const ticks = [0.001, 0.01, 0.1, 1, 10, 100, 1000].flatMap((power) => round.map((times) => times * power));
  return ticks.filter((tick) => tick >= least && tick <= most);
}

// `place` gives a value's distance from the left, and holds what is beyond the scale at its edge.
function scaleOf(values, log) {
  const held = (value) => (log ? Math.min(Math.max(value, 1 / FARTHEST), FARTHEST) : value);
  let [least, most] = [Math.min(...values.map(held)), Math.max(...values.map(held))];
  if (least === most) [least, most] = log ? [least / 2, most * 2] : [least, most + 0.1];
  const along = log ? Math.log : (value) => value;
  const share = (value) => (along(held(value)) - along(least)) / (along(most) - along(least));
  return {
    ticks: log ? logTicks(least, most) : evenTicks(least, most),
    place: (value) => `${MARGIN + (100 - 2 * MARGIN) * share(value)}%`,
    holds: (value) => held(value) === value,
  };
}

function Axis({ scale, percent }) {
  const labels = tickLabels(scale.ticks, percent);
  return html`<svg aria-hidden="true" height="18">
    ${scale.ticks.map((tick, at) => html`<text x=${scale.place(tick)} y="13">${labels[at]}</text>`)}
  </svg>`;
}

function Drawing({ scale: { ticks, place, holds }, reference, row: { estimate, interval } }) {
  const upright = (value, stroke, dashes) =>
    html`<line x1=${place(value)} x2=${place(value)} y2="100%" stroke=${stroke} stroke-dasharray=${dashes} />`;
  const arrow = (end, at) =>
    !holds(end) && html`<svg x=${place(end)} y="50%"><path d=${at ? "M0-5l8 5-8 5" : "M0-5l-8 5 8 5"} /></svg>`;
  return html`<svg aria-hidden="true">
    ${ticks.map((tick) => upright(tick, "#eef0f4"))}
    ${reference != null && upright(reference, GREY, "4 3")}
    ${interval && html`<line class="span" x1=${place(interval[0])} x2=${place(interval[1])} y1="50%" y2="50%" />`}
    ${interval?.map(arrow)}
    ${estimate != null && holds(estimate) && html`<circle cx=${place(estimate)} cy="50%" r="4.5" />`}
  </svg>`;
}

// `header` names the column of names, that of the estimates, and any more, which each row fills with its `cells`.
// A row has a `name`, an `estimate` and an `interval` of [low, high]; either may be null. It may have a `note` under
// its name, and a `text` in place of its figures. `show` writes a figure, and `percent` marks the axis in percent.
// `caption` stands over the drawing, and should say what the dashed line at `reference` is.
export function Intervals({ label, header, caption, rows, reference, log, percent, show = number }) {
  const values = [reference, ...rows.flatMap(({ estimate, interval }) => [estimate, ...(interval ?? [])])];
  const known = values.filter((value) => value != null);
  const scale = scaleOf(known.length ? known : [0], log);
  const [names, estimates, ...more] = header;
  const figures = ({ estimate, interval }) =>
    html`<b>${show(estimate)}</b>${interval && ` (${show(interval[0])} to ${show(interval[1])})`}`;
  const line = (row) => html`<tr>
    <th scope="row">${row.name}${row.note && html`<small>${row.note}</small>`}</th>
    <td class="drawing"><${Drawing} scale=${scale} reference=${reference} row=${row} /></td>
    <td data-name=${estimates}>${row.text ?? figures(row)}</td>
    ${more.map((name, at) => html`<td data-name=${name}>${row.cells?.[at]}</td>`)}
  </tr>`;
  return html`<div class="scroll" tabindex="0" role="group" aria-label=${label}>
    <table class="intervals">
      <thead><tr>
        <th scope="col">${names}</th>
        <th scope="col" class="drawing">${caption}<${Axis} scale=${scale} percent=${percent} /></th>
        ${[estimates, ...more].map((name) => html`<th scope="col">${name}</th>`)}
      </tr></thead>
      <tbody>${rows.map(line)}</tbody>
    </table>
  </div>`;
}
