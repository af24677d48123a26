// Every control of the training form, by the question that it answers. To offer a field of the spec, list it in one
// of these files. A control has:
//
//   path        the spec's field that it sets; it is shown only for a family that takes that
//   name        if it is not the path
//   kind        from kinds.js, if the field's schema does not tell
//   label
//   hint, empty (what an empty one means), initial, choices, cells: each a value, or a function of the form
//   adds        what one more of its lines is
//   words       the text of each of the field's fixed values, and `offers(word, form)` says which suit
//   under       [a control's name, ...the values of it with which this one is shown]
//   fits(form)  whether it applies to this data
//   isNeeded    it may not be left empty
//   isOfTarget  it names classes, and so has a value for each target
//   read(spec)  its value for a stored spec, if that is not what is at its path

import { spaced } from "../../core/format.js";
import { nameFields } from "../../core/wording.js";
import { kindOf } from "../kinds.js";
import { familyOf, fieldsOf } from "../schema.js";
import { COLUMNS, FEATURES } from "./columns.js";
import { FAMILY } from "./families.js";
import { FITTING, JOB } from "./fitting.js";
import { GUARANTEE } from "./guarantee.js";
import { HELD_OUT } from "./held_out.js";
import { MISTAKES } from "./mistakes.js";
import { searchOver } from "./search.js";

const LISTED = [FAMILY, COLUMNS, MISTAKES, GUARANTEE, HELD_OUT, FEATURES, FITTING, JOB];
const listed = LISTED.flatMap(({ controls }) => controls);

nameFields({
  ...Object.fromEntries(listed.map(({ name, path, label }) => [name ?? path, label])),
  target: "Column to predict",
  search: "Settings to vary",
  threshold: "How to answer",
});

// A field that this page has no words for, such as a new family's, still gets a control.
function unlisted(fields) {
  const known = new Set(["dataset_id", "target", "search", ...listed.map(({ path }) => path)]);
  const isPlain = ({ path, forms }) => !known.has(path) && forms.every(({ type }) => type !== "object");
  const control = ({ path, about }) => ({ path, label: spaced(path.split(".").at(-1)), hint: about });
  return [...fields.values()].filter(isPlain).map(control);
}

export function questionsOf(capabilities) {
  const fields = fieldsOf(capabilities);
  function complete(control) {
    const field = fields.get(control.path);
    return { name: control.path, place: control.path?.split("."), field, kind: field && kindOf(field), ...control };
  }
  const home = ({ path }) => (familyOf(capabilities, path.split(".")[0]) ? FAMILY : JOB);
  const others = unlisted(fields);
  const questions = LISTED.map((question) => {
    const own = [...question.controls, ...others.filter((control) => home(control) === question)];
    return { ...question, controls: own.filter(({ path }) => !path || fields.has(path)).map(complete) };
  });
  const search = searchOver(
    questions.flatMap(({ controls }) => controls),
    capabilities,
  );
  return questions.toSpliced(-1, 0, search);
}
