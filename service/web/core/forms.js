// Forms that show that they are busy, and show a refusal once, beside the field that it names.

import { Failure, Prose } from "./parts.js";
import { createContext, html, useContext, useLayoutEffect, useRef, useState } from "./view.js";

const Refusal = createContext({});
let fieldsMade = 0;

function fieldNamedIn(message, form) {
  const names = [...form.querySelectorAll(".field [name]")].map(({ name }) => name);
  const leading = names.filter((name) => [":", " ", "."].some((end) => message.startsWith(name + end)));
  const marks = (name) => [
    `\`${name}\``,
    `field ${JSON.stringify(name)}`,
    `column ${JSON.stringify(name)}`,
    `take ${name} `,
  ];
  return (
    leading.sort((one, other) => other.length - one.length)[0] ??
    names.find((name) => marks(name).some((mark) => message.includes(mark)))
  );
}

// The second click of a double click may come after the first has been answered.
const ignoreSecondClick = (event) =>
  event.detail > 1 && event.target.closest("button")?.type === "submit" && event.preventDefault();

// What `submit` returns is shown below the form, until a field or `about` changes. `blame` names the field of other refusals.
// While it is busy, a press counts only after such a change, and then takes the earlier one's place.
// `submit` gets the values, the button's value, and a function that starts again with the form as it is by then.
export function Form({ submit, about, blame, children }) {
  const [state, setState] = useState({});
  const [form, edits, running, latest] = [useRef(), useRef(0), useRef(), useRef()];
  latest.current = submit;
  const clear = () => (edits.current++, setState((old) => ({ isBusy: old.isBusy })));
  useLayoutEffect(clear, [about]);
  async function run(button) {
    const own = (running.current = { edits: edits.current });
    const isWanted = () => running.current === own && form.current;
    const end = (next) => ((running.current = null), setState(next));
    setState({ isBusy: true });
    try {
      const outcome = await latest.current(new FormData(form.current), button, () => isWanted() && run(button));
      if (isWanted()) end(edits.current === own.edits ? { outcome } : {});
    } catch ({ message, status }) {
      if (isWanted())
        end({ message, name: fieldNamedIn(message, form.current) ?? (status && status < 500 ? blame : undefined) });
    }
  }
  function onSubmit(event) {
    event.preventDefault();
    if (running.current?.edits !== edits.current) run(event.submitter?.value); // disabling the button would lose the keyboard's place
  }
  return html`<form ref=${form} onClick=${ignoreSecondClick} onSubmit=${onSubmit} onInput=${clear} aria-busy=${state.isBusy}>
    <${Refusal.Provider} value=${state}>${children}<//>
    <div aria-live="polite">${state.isBusy ? html`<p class="faint">Working…</p>` : state.outcome}</div>
    ${state.message && !state.name && html`<${Failure} message=${state.message} />`}
  </form>`;
}

// A field that takes two kinds of value gets a complaint for each, and each begins with its name.
const besideField = (message, name) =>
  message
    .replace(/^instances\[0\],? ?/, "")
    .split(`${name}: `)
    .filter(Boolean)
    .map((part) => part[0].toUpperCase() + part.slice(1))
    .join("Or: ");

// With `choices`, each a value or [value, text], it is a list to choose from. `offers` only suggest.
export function Field({ label, hint, choices, offers, wide, as = choices ? "select" : "input", ...control }) {
  const [id] = useState(() => `field-${fieldsMade++}`);
  const [refusal, element] = [useContext(Refusal), useRef()];
  const message = control.name && refusal.name === control.name && refusal.message;
  useLayoutEffect(() => {
    if (!message) return;
    for (let fold = element.current; (fold = fold.parentElement.closest("details")); ) fold.open = true;
    element.current.focus();
  }, [message]);
  const option = (each) => html`<option value=${[each].flat()[0]}>${[each].flat().at(-1)}</option>`;
  return html`<div class="field ${wide || message ? "wide" : ""}">
    <label for=${id}>${label}</label>
    <${as} id=${id} ref=${element} list=${offers && `${id}-offers`} aria-invalid=${Boolean(message)}
      aria-describedby=${message || hint ? `${id}-about` : null} ...${control}>${choices?.map(option)}<//>
    ${offers && html`<datalist id="${id}-offers">${offers.map(option)}</datalist>`}
    ${
      message
        ? html`<${Failure} id="${id}-about" message=${besideField(message, control.name)} />`
        : hint && html`<small id="${id}-about"><${Prose} text=${hint} /></small>`
    }
  </div>`;
}

export const Check = ({ label, ...control }) =>
  html`<label class="check"><input type="checkbox" ...${control} /><span>${label}</span></label>`;
export const Action = ({ act, children }) =>
  html`<${Form} submit=${async () => void (await act())}><button>${children}</button><//>`;

// `open` only says how it starts, so that it never closes while the user is typing in it.
export function Fold({ title, open, children }) {
  const [startsOpen] = useState(open);
  return html`<details open=${startsOpen}><summary>${title}</summary>${children}</details>`;
}

// The browser reports no change if the same file is chosen again, so the control is emptied each time.
export function FileField({ take, ...field }) {
  const onChange = ({ target }) => (take([...target.files]), (target.value = ""));
  return html`<${Field} type="file" onChange=${onChange} ...${field} />`;
}

export function Delete({ noun, consequence, act }) {
  const dialog = useRef();
  return html`
    <button type="button" onClick=${() => dialog.current.showModal()}>Delete</button>
    <dialog ref=${dialog} aria-label="Delete this ${noun}?">
      <${Form} submit=${act}>
        <h2>Delete this ${noun}?</h2>
        <p>${consequence} This cannot be undone.</p>
        <div class="row">
          <button type="button" onClick=${() => dialog.current.close()}>Keep it</button>
          <button class="danger">Delete the ${noun}</button>
        </div>
      <//>
    </dialog>`;
}
