// Choosing the rows to use with a model: a stored dataset, or a new file that is read like its training file.

import { shortId } from "../core/format.js";
import { Field, FileField, Fold } from "../core/forms.js";
import { useDatasetChoices } from "../core/list.js";
import { upload } from "../core/transfers.js";
import { html, kept, store, useMemo, useStore } from "../core/view.js";
import { byRole, checkRoles } from "./files.js";
import { ReadingFields, uploadFields } from "./reading.js";

function dataChoice(keptAs, like) {
  const keptId = kept(keptAs, "");
  const state = store({ id: keptId.get(), files: {}, reading: {} }); // a file has an id too, once it is stored
  let sending; // the last upload

  function change(changes) {
    state.set({ ...state.get(), id: "", ...changes });
    keptId.set(state.get().id);
    if (changes.files) sending?.stop.abort();
  }

  function send(choice) {
    sending?.stop.abort();
    checkRoles(choice.files);
    const stop = new AbortController();
    const id = upload("datasets", { ...choice.files, ...uploadFields(choice.reading), like }, stop.signal);
    sending = { choice, stop, id };
  }

  async function datasetId(again) {
    const choice = state.get();
    if (choice.id) return choice.id;
    if (Object.keys(choice.files).length === 0) throw new Error("file: choose a file or a stored dataset first.");
    if (sending?.choice !== choice) send(choice);
    const [{ value: id, reason }] = await Promise.allSettled([sending.id]);
    if (state.get() === choice) {
      sending = null;
      if (reason) throw reason;
      if (!id) return null;
      change({ id });
    }
    again(); // an upload takes long, and anything in the form may have changed
    return null;
  }

  return { state, change, datasetId };
}

// `like` is a model's id, if any. A stored dataset stays chosen through a reload, under the name `keptAs`.
// A form's `submit` calls `datasetId(again)`, and just returns if that gives null: there was a file to upload, after
// which the form starts again by itself.
export function useDataChoice(keptAs, like) {
  const choice = useMemo(() => dataChoice(keptAs, like), [keptAs, like]);
  return { ...choice, ...useStore(choice.state), like };
}

// It belongs inside a Form.
export function DataChooser({ choice, label = "A new file" }) {
  const { id, files, reading, like, change } = choice;
  const newest = useDatasetChoices([id]);
  const isListed = !id || newest.some(([each]) => each === id);
  const datasets = isListed ? newest : [[id, shortId(id)], ...newest];
  const names = Object.values(files).map(({ name }) => name);
  const hint = like ? "It is read as the training file was, and stored." : "It is stored as a dataset.";
  return html`
    <div class="pair">
      <div>
        <${FileField} label=${label} name="file" multiple hint=${names.length === 0 && hint}
          take=${(chosen) => chosen.length > 0 && change({ files: byRole(chosen) })} />
        <div role="status">${names.length > 0 && html`<p>Chosen: <b>${names.join(", ")}</b></p>`}</div>
      </div>
      <div>
        <${Field} label="Or a stored dataset" name="dataset_id" choices=${[["", "none"], ...datasets]} value=${id}
          onInput=${({ target }) => change({ id: target.value, files: {} })} />
      </div>
    </div>
    ${
      names.length > 0 &&
      html`<${Fold} title="How to read it">
        <${ReadingFields} reading=${reading} change=${(next) => change({ reading: next })} />
      <//>`
    }`;
}
