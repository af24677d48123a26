// Forms that show that they are busy, and show a refusal once, beside the field that it names.

import { besideControl, claimant } from "./claims.js";
import { Failure, Prose } from "./parts.js";
import { createContext, html, useContext, useLayoutEffect, useRef, useState } from "./view.js";

const Refusal = createContext({});
let fieldsMade = 0;

// The second click of a double click may come after the first has been answered.
const ignoreSecondClick = (event) =>
  event.detail > 1 && event.target.closest("button")?.type === "submit" && event.preventDefault();

// What `submit` returns is shown below the form, until a field or `about` changes. What it throws is shown beside the
// control that the error's `field` or its message names, or else beside the one that has the name `blame`.
// While the form is busy, a press counts only after a change, and then takes the earlier one's place.
// `submit` gets the values, the button's value, and a function that starts again with the form as it is by then.
export function Form({ submit, about, blame, children }) {
  const [state, setState] = useState({});
  const form = useRef();
  const edits = useRef(0);
  const running = useRef();
  const latest = useRef();
  latest.current = submit;
  function clear() {
    edits.current++;
    setState((old) => ({ isBusy: old.isBusy }));
  }
  useLayoutEffect(clear, [about]);
  async function run(button) {
    const own = { edits: edits.current };
    const isWanted = () => running.current === own && form.current;
    function end(next) {
      running.current = null;
      setState(next);
    }
    running.current = own;
    setState({ isBusy: true });
    try {
      const outcome = await latest.current(new FormData(form.current), button, () => isWanted() && run(button));
      if (isWanted()) end(edits.current === own.edits ? { outcome } : {});
    } catch (error) {
      if (isWanted()) end({ message: error.message, name: claimant(form.current, error, blame) });
    }
  }
  // Disabling the button would lose the keyboard's place.
  function onSubmit(event) {
    event.preventDefault();
    if (running.current?.edits !== edits.current) run(event.submitter?.value);
  }
  return html`
    <form ref=${form} onClick=${ignoreSecondClick} onSubmit=${onSubmit} onInput=${clear} aria-busy=${state.isBusy}>
      <${Refusal.Provider} value=${state}>${children}<//>
      <div aria-live="polite">${state.isBusy ? html`<p class="faint">Working…</p>` : state.outcome}</div>
      ${state.message && !state.name && html`<${Failure} message=${state.message} />`}
    </form>`;
}

function reveal(control) {
  for (let around = control; around; around = around.parentElement) {
    if (around.matches("details")) around.open = true;
  }
  (control.querySelector("input, select, textarea, button") ?? control).focus();
}

// What a control and a group share: the form's refusal if it is theirs, and else their hint.
function useNote(name, hint) {
  const [id] = useState(() => `field-${fieldsMade++}`);
  const refusal = useContext(Refusal);
  const ref = useRef();
  const message = name && refusal.name === name && refusal.message;
  useLayoutEffect(() => {
    if (message) reveal(ref.current);
  }, [message]);
  const note = message
    ? html`<${Failure} id="${id}-about" message=${besideControl(message, name)} />`
    : hint && html`<small id="${id}-about"><${Prose} text=${hint} /></small>`;
  const attributes = { id, ref, "aria-describedby": note ? `${id}-about` : null };
  return { id, attributes, note, isRefused: Boolean(message) };
}

// With `choices`, each a value or [value, text], it is a list to choose from. `offers` only suggest.
export function Field({ label, hint, choices, offers, wide, as = choices ? "select" : "input", ...control }) {
  const { id, attributes, note, isRefused } = useNote(control.name, hint);
  const option = (each) => html`<option value=${[each].flat()[0]}>${[each].flat().at(-1)}</option>`;
  return html`<div class="field ${wide || isRefused ? "wide" : ""}">
    <label for=${id}>${label}</label>
    <${as} ...${attributes} list=${offers && `${id}-offers`} aria-invalid=${isRefused} ...${control}>
      ${choices?.map(option)}
    <//>
    ${offers && html`<datalist id="${id}-offers">${offers.map(option)}</datalist>`}
    ${note}
  </div>`;
}

// Several controls that make one of the API's fields.
export function Group({ label, name, hint, children }) {
  const { attributes, note } = useNote(name, hint);
  return html`<fieldset class="wide" name=${name} ...${attributes}>
    <legend>${label}</legend>${note}${children}
  </fieldset>`;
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
  function onChange({ target }) {
    take([...target.files]);
    target.value = "";
  }
  return html`<${Field} type="file" class="emptied" onChange=${onChange} ...${field} />`;
}

// A button that asks first. The browser gives it the focus back when the dialog closes.
export function Confirm({ button, question, consequence, yes, no = "Keep it", act }) {
  const dialog = useRef();
  const [opened, setOpened] = useState(0); // so that an earlier refusal is not shown again
  function open() {
    setOpened(opened + 1);
    dialog.current.showModal();
  }
  async function submit() {
    await act();
    dialog.current?.close();
  }
  return html`
    <button type="button" onClick=${open}>${button}</button>
    <dialog ref=${dialog} aria-label=${question}>
      <${Form} submit=${submit} about=${opened}>
        <h2>${question}</h2>
        <p>${consequence} This cannot be undone.</p>
        <div class="row">
          <button type="button" onClick=${() => dialog.current.close()}>${no}</button>
          <button class="danger">${yes}</button>
        </div>
      <//>
    </dialog>`;
}

export const Delete = ({ noun, ...rest }) =>
  html`<${Confirm} button="Delete" question="Delete this ${noun}?" yes="Delete the ${noun}" ...${rest} />`;
