// Choosing files, and saying how to read them.

import { Field, FileField, Fold, Form } from "../core/forms.js";
import { upload } from "../core/transfers.js";
import { go, html, useState } from "../core/view.js";

export const READING = {
  header: {
    label: "First row",
    choices: [
      ["", "auto"],
      ["true", "holds the names"],
      ["false", "holds data"],
    ],
  },
  missing_values: { label: "Missing values", hint: "The whole list, such as `NA,unknown,-999`." },
  decimal: {
    label: "Decimal mark",
    choices: [
      ["", "auto"],
      [".", "point"],
      [",", "comma"],
    ],
  },
  date_order: {
    label: "Dates",
    choices: [
      ["", "auto"],
      ["dmy", "day first"],
      ["mdy", "month first"],
    ],
  },
  delimiter: {
    label: "Separator",
    choices: [
      ["", "auto"],
      [",", "comma"],
      [";", "semicolon"],
      ["\t", "tab"],
      ["|", "bar"],
      [" ", "space"],
    ],
  },
  skip_rows: { label: "Lines to skip" },
  encoding: { label: "Encoding", placeholder: "utf-8", offers: ["cp1252", "utf-16"] },
  sheet: { label: "Sheet", placeholder: "the first" },
};
const OTHERS = {
  types: { label: "Types", hint: 'Such as `{"zip": "category"}`.' },
  image_size: { label: "Size of pictures", hint: "Such as `32,32`." },
  uri: { label: "Address, in place of a file", hint: "`s3://` or `file://`, for the server to read." },
  labels_uri: { label: "Address of the labels" },
};

// By dataset: the fields that it was uploaded with in this tab, so that its file can be read again.
export const uploads = new Map();

// Which of several files is which, in whatever order they came. If their names do not tell, the labels are the smaller.
export function byRole(files) {
  const variants = files.find(({ name }) => /\.bim(\.gz)?$/i.test(name));
  const seemsLabels = ({ name }) => /label|\.fam(\.gz)?$|(^|[_-])y[_.-]/i.test(name);
  const [file, labels, ...more] = files
    .filter((each) => each !== variants)
    .sort((one, other) => seemsLabels(one) - seemsLabels(other) || other.size - one.size);
  return Object.fromEntries(Object.entries({ file, labels, variants, surplus: more[0] }).filter(([, value]) => value));
}

export function checkRoles({ file, surplus }) {
  if (!file) throw new Error("file: choose a file first.");
  if (surplus) throw new Error("file: choose one file of data, and at most one of labels.");
}

export function Uploader() {
  const [files, setFiles] = useState({});
  const [isOver, setOver] = useState(false);
  const take = (chosen) => setFiles({ ...files, surplus: null, ...byRole(chosen) });
  async function submit(values) {
    const fields = {
      ...Object.fromEntries(Object.keys({ ...READING, ...OTHERS }).map((name) => [name, values.get(name)])),
      ...files,
    };
    if (!fields.uri) checkRoles(files);
    const id = await upload("datasets", fields);
    if (id) uploads.set(id, fields), go(`datasets/${id}`);
  }
  const dragging = {
    onDragOver: (event) => (event.preventDefault(), setOver(true)),
    onDragLeave: () => setOver(false),
    onDrop: (event) => (event.preventDefault(), setOver(false), take([...event.dataTransfer.files])),
  };
  const chosen = (role) =>
    files[role] &&
    html`<p class="row chosen">${role}: <b>${files[role].name}</b>
    <button type="button" aria-label="Remove ${files[role].name}" onClick=${() => setFiles({ ...files, [role]: null })}>Remove</button></p>`;
  return html`<${Form} submit=${submit} about=${files} blame="file">
    <div class="drop ${isOver ? "over" : ""}" ...${dragging}>
      <${FileField} label="Drop a file here, or choose one" name="file" multiple take=${take}
        hint="CSV, Excel, JSON, Parquet, ARFF, LIBSVM, IDX, NumPy, PLINK or a zip of pictures" />
      <${FileField} label="Its labels, if they are in a second file" name="labels" take=${([labels]) => setFiles({ ...files, labels })} />
    </div>
    ${["file", "labels", "variants"].map(chosen)}
    <${Fold} title="How to read it">
      <div class="fields">${Object.entries({ ...READING, ...OTHERS }).map(([name, field]) => html`<${Field} name=${name} ...${field} />`)}</div>
    <//>
    <button class="main">Upload</button>
  <//>`;
}
