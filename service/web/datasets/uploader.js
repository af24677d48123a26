// Uploading a dataset.

import { FileField, Fold, Form } from "../core/forms.js";
import { upload } from "../core/transfers.js";
import { go, html, useRef, useState } from "../core/view.js";
import { byRole, checkRoles } from "./files.js";
import { ReadingFields, UPLOADING, uploadFields } from "./reading.js";

const ROLES = { file: "Data", labels: "Labels", variants: "Variants", surplus: "One too many" };

// By dataset: the fields that it was uploaded with in this tab, so that its file can be read again.
export const uploads = new Map();

// What is dropped anywhere in it is data, except on the control for labels.
function DropZone({ takeData, takeLabels }) {
  const [isOver, setOver] = useState(false);
  function onDragOver(event) {
    event.preventDefault();
    setOver(true);
  }
  function onDrop(event) {
    event.preventDefault();
    setOver(false);
    const take = event.target.closest(".labels") ? takeLabels : takeData;
    take([...event.dataTransfer.files]);
  }
  return html`<div class="drop ${isOver ? "over" : ""}" onDragOver=${onDragOver} onDrop=${onDrop}
    onDragLeave=${() => setOver(false)}>
    <${FileField} label="Drop a file here, or choose one" name="file" multiple take=${takeData}
      hint="CSV, Excel, JSON, Parquet, ARFF, LIBSVM, IDX, NumPy, PLINK or a zip of pictures" />
    <div class="labels">
      <${FileField} label="Labels, if they are in a second file" name="labels" multiple take=${takeLabels} />
    </div>
  </div>`;
}

function Chosen({ files, change }) {
  function line([role, { name }]) {
    const { [role]: _, ...others } = files;
    return html`<p class="row" key=${role}>${ROLES[role]}: <b>${name}</b>
      <button type="button" aria-label="Remove ${name}" onClick=${() => change(others)}>Remove</button></p>`;
  }
  return html`<div aria-live="polite">${Object.entries(files).map(line)}</div>`;
}

export function Uploader() {
  const [files, setFiles] = useState({});
  const [reading, setReading] = useState({});
  const earlier = useRef(); // what withdraws the upload that is under way

  function change(next) {
    earlier.current?.abort();
    setFiles(next);
  }
  const { surplus: _, ...wanted } = files;
  const takeData = (chosen) => change({ ...wanted, ...byRole(chosen) });
  function takeLabels(chosen) {
    const roles = byRole(chosen);
    const isLone = chosen.length === 1 && roles.file; // and so was taken for data
    change({ ...wanted, ...(isLone ? { labels: roles.file } : roles) });
  }

  async function submit() {
    if (!reading.uri) checkRoles(files);
    else if (files.file) throw new Error("uri: give an address or a file, but not both.");
    earlier.current?.abort();
    earlier.current = new AbortController();
    const fields = { ...uploadFields(reading), ...files };
    const id = await upload("datasets", fields, earlier.current.signal);
    if (!id) return;
    uploads.set(id, fields);
    go(`datasets/${id}`);
  }

  return html`<${Form} submit=${submit} about=${files} blame=${reading.uri ? "uri" : "file"}>
    <${DropZone} takeData=${takeData} takeLabels=${takeLabels} />
    <${Chosen} files=${files} change=${change} />
    <${Fold} title="How to read it">
      <p class="faint">All of this is optional. You can set each column's type on the next page.</p>
      <${ReadingFields} fields=${UPLOADING} reading=${reading} change=${setReading} />
    <//>
    <button class="main">Upload</button>
  <//>`;
}
