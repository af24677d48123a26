// Which control of a form a refusal is about. A control has the name that the API gives its field.

import { capitalised } from "./format.js";
import { fieldsIn } from "./wording.js";

function nameLeading(message, names) {
  const leading = names.filter((name) => [":", " ", "."].some((end) => message.startsWith(name + end)));
  const [place] = message.split(": ");
  return leading.sort((one, other) => other.length - one.length)[0] ?? names.find((it) => it.startsWith(`${place}.`));
}

function nameWithin(message, names) {
  const marks = (name) => [`field ${JSON.stringify(name)}`, `column ${JSON.stringify(name)}`, `take ${name} `];
  const field = fieldsIn(message).find((each) => names.includes(each));
  return field ?? names.find((name) => marks(name).some((mark) => message.includes(mark)));
}

// `blame` is for a refusal that names no control. A failure of the server is no control's fault.
export function claimant(form, { message, field, status }, blame) {
  const names = [...form.querySelectorAll(".field > [name], fieldset[name]")].map(({ name }) => name);
  const candidates = [field, nameLeading(message, names), nameWithin(message, names), status < 500 && blame];
  return candidates.find((name) => names.includes(name));
}

// Beside its control, a refusal need not begin with the control's name.
// A field that takes two kinds of value gets a complaint for each, and each begins with that name.
export function besideControl(message, name) {
  const [place] = message.split(": ");
  const own = name.startsWith(`${place}.`) ? place : name;
  const text = message.replace(/^instances\[0\],? ?/, "");
  if (text.startsWith(`${own}.`)) return text.slice(own.length + 1);
  const complaints = text.startsWith(`${own}: `) ? text.split(`${own}: `).filter(Boolean) : [text];
  return complaints.map(asSentence).join("Or: ");
}

// A field's name keeps its case, so that it is still known.
const asSentence = (text) => (text.startsWith(fieldsIn(text)[0]) ? text : capitalised(text));
