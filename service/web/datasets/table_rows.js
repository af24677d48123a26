// A table's first rows, and correcting how it was read.

import { count } from "../core/format.js";
import { FileField, Fold, Form } from "../core/forms.js";
import { Some, Table } from "../core/parts.js";
import { html, useState, useStore } from "../core/view.js";
import { chooseType, columnsOf, draftOf, revise, TYPES } from "../training/draft.js";
import { chosenFiles, fileOf, isPending, needsFile, readingOf, undoCorrections } from "./corrections.js";
import { READING, ReadingFields } from "./reading.js";

const LONGEST_CELL = 200;

function cell(value) {
  if (value == null) return html`<i class="faint">missing</i>`;
  return html`<span class="cell">${[value].flat().join(", ").slice(0, LONGEST_CELL)}</span>`;
}

// Those that mean something for the file's format.
function fieldsFor({ read_as: used }) {
  const hasLines = "header" in used;
  const applies = {
    header: hasLines,
    skip_rows: hasLines,
    column_names: hasLines,
    delimiter: "delimiter" in used,
    sheet: "sheet" in used,
    encoding: !["xlsx", "parquet"].includes(used.format),
  };
  const fields = Object.entries(READING);
  return Object.fromEntries(fields.filter(([name]) => applies[name] ?? true));
}

export function TableRows({ dataset, rows, settle }) {
  const draft = useStore(draftOf(dataset.id));
  const [edits, setEdits] = useState(0); // those that are no input, and must clear a refusal too
  const origin = fileOf(dataset);
  function take([file]) {
    chosenFiles.set(dataset.id, file);
    setEdits(edits + 1);
  }
  function undo() {
    undoCorrections(dataset);
    setEdits(edits + 1);
  }
  async function submit() {
    await settle();
    return html`<p class="faint">The table was read again.</p>`;
  }
  const heading = ({ name, type, missing }) => html`<div class="column">
    <b>${name}</b>
    <select aria-label="Type of ${name}" value=${type}
      onInput=${({ target }) => chooseType(dataset.id, name, target.value)}>
      ${TYPES.map((each) => html`<option>${each}</option>`)}
    </select>
    <small>${count(missing)} missing</small>
  </div>`;
  const table = (columns) => html`<${Table} label="Rows" header=${columns.map(heading)}
    rows=${rows.map((row) => columns.map(({ name }) => cell(row[name])))} />`;
  return html`<${Form} submit=${submit} about=${edits}>
    <${Some} items=${columnsOf(dataset, draft)} size=${40} noun="columns">${table}<//>
    <${Fold} title="Correct the header, the missing values and more" open=${needsFile(dataset, draft)}>
      <${ReadingFields} fields=${fieldsFor(dataset)} reading=${readingOf(dataset, draft)}
        change=${(reading) => revise(dataset.id, { reading })} />
      ${
        needsFile(dataset, draft) &&
        html`<${FileField} label="The file" name="file" take=${take}
          hint=${origin?.file?.name ?? origin?.uri ?? "This correction needs the file, so choose it again."} />`
      }
    <//>
    ${
      isPending(dataset, draft) &&
      html`<div class="row">
        <button class="main">Read it again</button><button type="button" onClick=${undo}>Undo the corrections</button>
      </div>`
    }
  <//>`;
}
