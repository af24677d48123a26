// Drawing each kind of control.

import { Check, Field, Group } from "../core/forms.js";
import { Some } from "../core/parts.js";
import { html } from "../core/view.js";

const MOST_LISTED = 300; // of more, only those that match what is typed are offered
const MOST_CHECKS = 40;

// Each view gets the control, and `bound`: its label, name and hint.
const typing = (value, change) => ({ value, onInput: ({ target }) => change(target.value) });

function Text({ control: { value, empty, field, kind }, bound, change }) {
  const usual = field?.usual == null ? "" : kind.fromSpec(field.usual);
  return html`<${Field} ...${bound} placeholder=${empty ?? usual} autocomplete="off" ...${typing(value, change)} />`;
}

const Select = ({ control: { value, choices }, bound, change }) =>
  html`<${Field} ...${bound} choices=${choices} ...${typing(value, change)} />`;

// A list to choose from if the names are known and few, and else a box to type in.
function NameField({ value, choices, offers, empty = "", change, ...field }) {
  if (choices?.length <= MOST_LISTED) {
    const foreign = value && !choices.some(([each]) => each === value) ? [[value, value]] : [];
    return html`<${Field} ...${field} choices=${[["", empty], ...choices, ...foreign]} ...${typing(value, change)} />`;
  }
  const matching = choices?.map(([each]) => each).filter((each) => each.toLowerCase().includes(value.toLowerCase()));
  return html`<${Field} ...${field} offers=${matching?.slice(0, MOST_CHECKS) ?? offers} placeholder=${empty}
    autocomplete="off" ...${typing(value, change)} />`;
}

const Name = ({ control: { value, choices, empty }, bound, change }) =>
  html`<${NameField} ...${bound} value=${value} choices=${choices} empty=${empty} change=${change} />`;

const OneCheck = ({ control: { value }, bound: { label, name }, change }) => html`<div class="wide">
  <${Check} label=${label} name=${name} checked=${value} onInput=${({ target }) => change(target.checked)} />
</div>`;

function Checks({ control: { value, choices }, bound, change }) {
  const picked = new Set(value);
  const toggle = (name) => change(picked.has(name) ? value.filter((each) => each !== name) : [...value, name]);
  const box = ([name, text]) => html`<${Check} key=${name} label=${text} value=${name}
    checked=${picked.has(name)} onInput=${() => toggle(name)} />`;
  return html`<${Group} ...${bound}>
    ${choices.length > MOST_CHECKS && value.length > 0 && html`<p class="picked">Ticked: ${value.join(", ")}</p>`}
    <${Some} items=${choices} nameOf=${([, text]) => text} size=${MOST_CHECKS} noun=${bound.label.toLowerCase()}>
      ${(some) => html`<div class="checks">${some.map(box)}</div>`}
    <//>
  <//>`;
}

function Kept({ control: { value }, bound, change }) {
  const box = (entry, at) => html`<${Check} label=${entry.label} checked=${entry.isOn}
    onInput=${() => change(value.with(at, { ...entry, isOn: !entry.isOn }))} />`;
  return html`<${Group} ...${bound}>${value.map(box)}<//>`;
}

function Lines({ control: { value: rows, cells, adds }, bound, change }) {
  function add(event) {
    const group = event.target.closest("fieldset");
    change([...rows, cells.map(() => "")]);
    // Preact draws the line in a microtask that is already queued.
    queueMicrotask(() => group.querySelector(".line:last-of-type :is(input, select)").focus());
  }
  function line(row, at) {
    const field = ({ label, choices, offers }, place) => html`<${NameField} label=${label} value=${row[place]}
      choices=${choices} offers=${offers?.(row)} change=${(text) => change(rows.with(at, row.with(place, text)))} />`;
    return html`<div class="line" role="group" aria-label="Line ${at + 1}">
      ${cells.map(field)}
      <button type="button" onClick=${() => change(rows.toSpliced(at, 1))}>Remove</button>
    </div>`;
  }
  return html`<${Group} ...${bound}>
    ${rows.map(line)}<p><button type="button" onClick=${add}>Add ${adds}</button></p>
  <//>`;
}

const VIEWS = { text: Text, select: Select, name: Name, check: OneCheck, checks: Checks, kept: Kept, lines: Lines };

export function Control({ control, form, change }) {
  const { name, label, hint, kind } = control;
  const bound = { name, label, hint: typeof hint === "function" ? hint(form) : hint };
  return html`<${VIEWS[kind.view]} control=${control} bound=${bound} change=${change} />`;
}
