// Choosing the rows to use with a model: a stored dataset, or a new file that is read like its training file.

import { Field, FileField, Fold } from "../core/forms.js";
import { useDatasetChoices } from "../core/list.js";
import { upload } from "../core/transfers.js";
import { html, kept, store, useMemo, useStore } from "../core/view.js";
import { byRole, checkRoles } from "./files.js";
import { ReadingFields, uploadFields } from "./reading.js";

function dataChoice(keptAs, like) {
  const keptId = kept(keptAs, "");
  const state = store({ id: keptId.get(), files: {}, reading: {} }); // a file has an id too, once it is stored
  let sending; // the upload that is under way
  let asked = 0;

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
    const [choice, turn] = [state.get(), ++asked];
    if (choice.id) return choice.id;
    if (Object.keys(choice.files).length === 0) throw new Error("file: choose a file or a stored dataset first.");
    if (sending?.choice !== choice) send(choice);
    const [{ value: id, reason }] = await Promise.allSettled([sending.id]);
    if (turn !== asked) return null;
    sending = null;
    if (state.get() !== choice) {
      again();
      return null;
    }
    if (reason) throw reason;
    if (id) change({ id });
    return id;
  }

  return { state, change, datasetId };
}

// `like` is a model's id, if any. A stored dataset stays chosen through a reload, under the name `keptAs`.
// A form's `submit` calls `datasetId(again)`, which uploads the file if need be. If that gives null, `submit` must
// just return: the user has left the page, or has chosen other rows and the form has started again with those.
export function useDataChoice(keptAs, like) {
  const choice = useMemo(() => dataChoice(keptAs, like), [keptAs, like]);
  return { ...choice, ...useStore(choice.state), like };
}

// It belongs inside a Form.
export function DataChooser({ choice, label = "A new file" }) {
  const { id, files, reading, like, change } = choice;
  const datasets = useDatasetChoices([id]);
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
