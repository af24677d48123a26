// A reply of effects, for one score at a time: the strongest first, and on one scale.

import { number, quoted } from "../core/format.js";
import { Field } from "../core/forms.js";
import { Some } from "../core/parts.js";
import { html, useMemo, useState } from "../core/view.js";
import { Curve, Levels, Pair } from "./drawings.js";

const CALENDAR = ["weekday", "hour", "month"];

// A part is a piece of a date, or an entry of a vector.
export function partName(column, part) {
  const name = typeof column === "number" ? `column ${column}` : column;
  return part == null || part === "days" ? name : `${name} (${part})`;
}

function axisOf(categories, column, part, values) {
  const isLevels = categories.has(column) || CALENDAR.includes(part) || values[0] === null;
  return {
    name: partName(column, part),
    values,
    isLevels,
    isCalendar: CALENDAR.includes(part),
    isDate: part === "days",
  };
}

// Each has an axis for each of its columns, and the figures of the one score.
function effectsFor(model, reply, score) {
  const categories = new Set(model.inputs.filter(({ type }) => type === "category").map(({ name }) => name));
  const own = (figure) => (Array.isArray(figure) ? figure[score] : figure);
  function effectOf({ columns, parts, values, effect, slope }, key) {
    const isPair = columns.length === 2;
    const axes = columns.map((column, at) => axisOf(categories, column, parts?.[at], isPair ? values[at] : values));
    const figures = isPair ? effect.map((row) => row.map(own)) : effect.map(own);
    const low = figures.flat().reduce((least, each) => Math.min(least, each));
    const high = figures.flat().reduce((most, each) => Math.max(most, each));
    return { key, name: axes.map(({ name }) => name).join(" with "), axes, figures, slope: own(slope), low, high };
  }
  return reply.items.map(effectOf).sort((one, other) => other.high - other.low - (one.high - one.low));
}

function scoreNames(reply) {
  if (!Array.isArray(reply.class)) return [String(reply.class)];
  return reply.class.map((label, at) => (reply.against ? `${label} against ${reply.against[at]}` : String(label)));
}

function scoreMeaning({ spec, classes, tags }, name) {
  const isLogistic = spec.loss === "logistic" && !spec.calibrate;
  if (isLogistic && (tags || classes.length === 2)) return `Adding 0.7 about doubles the odds of ${quoted(name)}.`;
  const hasRivals = !tags && classes.length > 2 && spec.multiclass !== "ovo";
  if (hasRivals) return "A class becomes likelier as its score rises above the others' scores.";
  return `A higher score favours ${quoted(name)}, but is not a probability.`;
}

function Page({ effects }) {
  const range = [Math.min(0, ...effects.map(({ low }) => low)), Math.max(0, ...effects.map(({ high }) => high))];
  function panel(effect) {
    const isPair = effect.axes.length === 2;
    const Single = effect.axes[0].isLevels ? Levels : Curve;
    return html`<div key=${effect.key} class=${isPair ? "wide" : null}>
      <h3>${effect.name}</h3><${isPair ? Pair : Single} effect=${effect} range=${range} />
    </div>`;
  }
  return html`<div class="panels">${effects.map(panel)}</div>`;
}

export function Panels({ model, reply, isMeasured }) {
  const [score, choose] = useState(0);
  const effects = useMemo(() => effectsFor(model, reply, score), [reply, score]);
  const names = scoreNames(reply);
  const start = number([reply.intercept].flat()[score]);
  if (effects.length === 0) return html`<p>The model uses no column, so it gives every row the same answer.</p>`;
  const name = html`<b>${names[score]}</b>`;
  const axis = isMeasured
    ? html`How far each value moves the mean score for ${name}, which is ${start}.`
    : html`What each value adds to the score for ${name}, which starts at ${start}.`;
  const pairs = isMeasured
    ? "A pair's table includes each column's own effect."
    : "A pair's table adds to the effects of its columns.";
  return html`
    ${
      names.length > 1 &&
      html`<div class="row"><${Field} label=${model.tags ? "For the tag" : "For the class"} value=${score}
        choices=${[...names.entries()]} onInput=${({ target }) => choose(Number(target.value))} /></div>`
    }
    <p>${axis} ${scoreMeaning(model, names[score])} ${effects.some(({ axes }) => axes.length === 2) && pairs}
      ${effects.length > 1 && " The largest effects come first, and those in view share a scale."}</p>
    <${Some} items=${effects} size=${6} noun="effects">${(some) => html`<${Page} effects=${some} />`}<//>`;
}
