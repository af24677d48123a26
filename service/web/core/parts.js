// The pieces that pages are made of.

import { count, METRICS, number, range } from "./format.js";
import { html, useLayoutEffect, useRef, useState } from "./view.js";
import { worded } from "./wording.js";

export const Card = ({ title, note, tone = "", children }) => html`<section class="card ${tone}">
  ${title && html`<h2>${title}</h2>`}${note && html`<p class="faint">${note}</p>`}${children}
</section>`;

// A message of the server's.
export const Prose = ({ text }) => worded(text).map((part, at) => (at % 2 ? html`<code>${part}</code>` : part));
export const Failure = ({ message, id }) =>
  html`<p class="error" role="alert" id=${id}><${Prose} text=${message} /></p>`;
export const Warnings = ({ list }) =>
  list.map(({ message }) => html`<p class="warning"><${Prose} text=${message} /></p>`);
export const Badge = ({ tone, children }) => html`<span class="badge ${tone}">${children}</span>`;

export function Title({ children, about, actions }) {
  const heading = useRef();
  useLayoutEffect(() => {
    document.title = `${heading.current.textContent} · riskmin`;
  });
  return html`<div class="title">
    <div><h1 ref=${heading}>${children}</h1>${about && html`<p class="faint">${about}</p>`}</div>
    ${actions && html`<div class="row">${actions}</div>`}
  </div>`;
}

// `tabs` are [name, text], and each is at #/base/name.
export function Tabs({ label, base, tabs, shown }) {
  const link = ([name, text]) =>
    html`<a href="#/${base}/${name}" aria-current=${name === shown ? "page" : null}>${text}</a>`;
  return html`<nav class="tabs" aria-label=${label}>${tabs.map(link)}</nav>`;
}

// Most pages take their title from what they load, and so have none if that fails.
function LoadFailure({ error, retry }) {
  const [isWholePage, setWholePage] = useState(false);
  useLayoutEffect(() => setWholePage(!document.querySelector("h1")), []);
  return html`
    ${isWholePage && html`<${Title}>This page could not be loaded<//>`}
    <div>
      <${Failure} message=${error.message} />
      <div class="row"><button type="button" onClick=${retry}>Try again</button></div>
    </div>`;
}

// `state` is what `useLoad` gave, and the child a function of its value.
export function Loaded({ state, children }) {
  if (state.error) return html`<${LoadFailure} ...${state} />`;
  return "value" in state ? children(state.value) : html`<p class="faint">Loading…</p>`;
}

// On a narrow screen, a `stacked` table gives each row several lines.
export function Table({ label, header, rows, keys, stacked }) {
  const cell = (content, at) =>
    html`<td data-name=${typeof header[at] === "string" ? header[at] : null}>${content}</td>`;
  return html`<div class="scroll" tabindex="0" role="group" aria-label=${label}>
    <table class=${stacked && "stacked"}>
      <thead><tr>${header.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead>
      <tbody>${rows.map((cells, at) => html`<tr key=${keys?.[at]}>${cells.map(cell)}</tr>`)}</tbody>
    </table>
  </div>`;
}

export function Figures({ values }) {
  const known = Object.entries(values).filter(([, value]) => value && value !== "–");
  const figure = ([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`;
  return html`<dl class="figures">${known.map(figure)}</dl>`;
}

// One of an evaluation's METRICS, above its interval if it has one. The evaluation may be null.
export function withInterval(evaluation, metric) {
  const { show, interval } = METRICS[metric];
  const [text, ends] = [show(evaluation?.[metric]), evaluation?.[interval]];
  return ends ? html`${text}<small>${range(ends, show)}</small>` : text;
}

// `entries` are [name, signed size].
export function Bars({ header, entries, show = number }) {
  const largest = Math.max(...entries.map(([, value]) => Math.abs(value))) || 1;
  const width = (value) => `${(55 * Math.abs(value)) / largest}%`;
  const bar = (value) => html`<span class="bar ${value < 0 ? "negative" : ""}" style=${{ width: width(value) }} />`;
  const rows = entries.map(([name, value]) => [name, html`<span class="measure">${bar(value)}${show(value)}</span>`]);
  return html`<div class="bars"><${Table} label=${header.join(" and ")} header=${header} rows=${rows} /></div>`;
}

// Hands its child, a function, a few of the items at a time. Thousands at once would make the page slow.
export function Some({ items, size, noun, nameOf = (item) => item.name, children }) {
  const [[text, start], set] = useState(["", 0]);
  if (items.length <= size) return children(items);
  const matching = items.filter((item) => String(nameOf(item)).toLowerCase().includes(text.toLowerCase()));
  const end = Math.min(start + size, matching.length);
  const turn = (name, to, can) => html`<button type="button" aria-label="${name} ${noun}" aria-disabled=${!can}
    onClick=${() => can && set([text, to])}>${name}</button>`;
  function search(event) {
    event.stopPropagation(); // a search is no change to the form around it
    set([event.target.value, 0]);
  }
  return html`
    <div class="row pager">
      <input type="search" aria-label="Find ${noun}" placeholder="Find ${noun}" value=${text} onInput=${search}
        onKeyDown=${(event) => event.key === "Enter" && event.preventDefault()} />
      <span class="faint">${end && count(start + 1)}–${count(end)} of ${count(matching.length)}</span>
      ${turn("Previous", start - size, start > 0)}${turn("Next", end, end < matching.length)}
    </div>
    ${children(matching.slice(start, end))}`;
}

// `paint` gets the canvas. The page's policy lets no picture in by its address.
export function Picture({ label, paint, inputs }) {
  const canvas = useRef();
  useLayoutEffect(() => void paint(canvas.current), inputs);
  return html`<canvas class="picture" ref=${canvas} role="img" aria-label=${label} />`;
}

// `colourOf` gives a pixel's red, green and blue from its number.
export function paintPixels(canvas, [height, width], colourOf) {
  const pixels = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) pixels.data.set([...colourOf(at), 255], 4 * at);
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(pixels, 0, 0);
}
