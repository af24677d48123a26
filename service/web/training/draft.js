// All that the user has said about a dataset. The page shows it, and the spec is made from it.
//
//   settings  the value of each control of the training form that was touched, by its name
//   types     [column, type] for each column whose type was chosen
//   reading   the text of each touched control that says how the file is read
//   stored    the `reading` with which this dataset was made, if that is known

import { kept } from "../core/view.js";

export const draftOf = (datasetId) => kept(`draft of ${datasetId}`, { settings: {}, types: [], reading: {} });

export function revise(datasetId, parts) {
  const draft = draftOf(datasetId);
  draft.set({ ...draft.get(), ...parts });
}

export const TYPES = ["number", "category", "boolean", "date", "text", "vector", "tags"];
export const storedType = ({ type, format }) => (TYPES.includes(format) ? format : type);

// As they will be once the draft's types are stored.
export function columnsOf(dataset, draft) {
  const chosen = new Map(draft.types);
  return dataset.columns.map((column) => ({ ...column, type: chosen.get(column.name) ?? storedType(column) }));
}

export function chooseType(datasetId, column, type) {
  revise(datasetId, { types: [...new Map(draftOf(datasetId).get().types).set(column, type)] });
}
