// Storing a table again, as its draft says that it should be read.

import { call, query, remove } from "../core/api.js";
import { upload } from "../core/transfers.js";
import { nameFields } from "../core/wording.js";
import { columnsOf, draftOf, revise, storedType } from "../training/draft.js";
import { READING, uploadFields } from "./reading.js";
import { uploads } from "./uploader.js";

nameFields({ types: "Types of the columns" });

export const judges = new Set(); // the datasets that this tab's jobs were validated on
export const chosenFiles = new Map(); // by dataset: its file, if it was chosen again on its page

const asCell = (text) => (/[,"]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
const asText = (value) => (Array.isArray(value) ? value.filter(Boolean).map(asCell).join(", ") : String(value ?? ""));

// How the stored table was read, as the text of each control. What the user left to the server shows as automatic, if
// that is known, and else as the server settled it.
function inForce({ read_as: used }, { stored }) {
  return Object.fromEntries(Object.keys(READING).map((name) => [name, stored?.[name] ?? asText(used[name])]));
}

export const readingOf = (dataset, draft) => ({ ...inForce(dataset, draft), ...draft.reading });

// The draft outlives a reload, as the upload's fields do not.
export function noteUpload(id) {
  const sent = uploads.get(id);
  if (!sent || draftOf(id).get().stored) return;
  const stored = Object.fromEntries(Object.keys(READING).map((name) => [name, sent[name] || ""]));
  const names = asText(JSON.parse(sent.column_names || "[]"));
  revise(id, { stored: { ...stored, column_names: names, missing_values: undefined } });
}

function changed(dataset, draft) {
  const stored = inForce(dataset, draft);
  return Object.keys(draft.reading).filter((name) => draft.reading[name] !== stored[name]);
}

const retyped = (dataset, draft) =>
  columnsOf(dataset, draft).filter(({ type }, at) => type !== storedType(dataset.columns[at]));

export const isPending = (dataset, draft) => changed(dataset, draft).length + retyped(dataset, draft).length > 0;

// Types that are already stored stay in the draft, for when the file is read again.
export function undoCorrections(dataset) {
  const stored = new Map(dataset.columns.map((column) => [column.name, storedType(column)]));
  const types = draftOf(dataset.id)
    .get()
    .types.filter(([name, type]) => stored.get(name) === type);
  revise(dataset.id, { types, reading: {} });
}

// The stored cells can be read with another mark or order, but they keep the old one if none is given.
export function needsFile(dataset, draft) {
  const isForCells = (name) =>
    name === "missing_values" || (/^(decimal|date_order)$/.test(name) && draft.reading[name]);
  return !changed(dataset, draft).every(isForCells);
}

export function fileOf({ id }) {
  const { file, uri } = uploads.get(id) ?? {};
  const own = chosenFiles.get(id) ?? file;
  return own ? { file: own } : uri && { uri };
}

// An empty list of missing values must be sent, since no list would mean the usual ones.
function fieldsFor(reading, names) {
  const fields = uploadFields(reading);
  fields.missing_values ||= "[]";
  return Object.fromEntries(names.map((name) => [name, fields[name]]));
}

const typesField = (types) => types.length > 0 && JSON.stringify(Object.fromEntries(types));

async function store(dataset, fields) {
  const id = await upload("datasets", { name: dataset.name, ...fields });
  return id && call(`datasets/${id}`);
}

// A column is known by its name, or if the names were corrected, by its place.
function nameNow(name, before, after) {
  if (after.columns.some((column) => column.name === name)) return name;
  const at = before.columns.findIndex((column) => column.name === name);
  return after.columns.length === before.columns.length ? after.columns[at]?.name : undefined;
}

const carried = (types, before, after) =>
  types.map(([name, type]) => [nameNow(name, before, after), type]).filter(([name]) => name);

// The types follow in a second step, since only the first shows which columns there are.
async function fromFile(dataset, draft) {
  const origin = fileOf(dataset);
  if (!origin) throw new Error("file: This correction needs the file, so choose it again.");
  const fields = fieldsFor(readingOf(dataset, draft), Object.keys(READING));
  const plain = await store(dataset, { ...origin, ...fields });
  if (!plain) return null;
  const types = carried(draft.types, dataset, plain);
  if (!retyped(plain, { types }).length) return plain;
  try {
    return await store(dataset, { source: plain.id, types: typesField(types) });
  } finally {
    await discard(plain.id);
  }
}

function fromCells(dataset, draft) {
  const fields = fieldsFor(draft.reading, changed(dataset, draft));
  return store(dataset, { source: dataset.id, ...fields, types: typesField(draft.types) });
}

// A stored dataset never changes, so this gives a new one; or null, if the user has left the page.
export function storeCorrected(dataset, draft) {
  return needsFile(dataset, draft) ? fromFile(dataset, draft) : fromCells(dataset, draft);
}

// `sent` is the draft with which `next` was made. What the user has changed since then is still to be stored.
export function handOver(dataset, next, sent) {
  const draft = draftOf(dataset.id).get();
  const sentTypes = new Map(carried(sent.types, dataset, next));
  const typeNow = (name) => storedType(next.columns.find((column) => column.name === name));
  const asStored = ([name, type]) => [name, sentTypes.get(name) === type ? typeNow(name) : type];
  const types = carried(draft.types, dataset, next).map(asStored);
  const renamed = (name) => nameNow(name, dataset, next) ?? name;
  const { target, ignore } = draft.settings;
  const settings = { ...draft.settings, target: renamed(target), ignore: ignore?.map(renamed) };
  draftOf(next.id).set({ ...draft, settings, types, stored: readingOf(dataset, sent) });
  undoCorrections(dataset);
  uploads.set(next.id, { ...fileOf(dataset) });
}

// If it cannot go, it stays in the list.
const discard = (id) => remove(`datasets/${id}`).catch(() => {});

// Only if this tab made it, and nothing has used it.
export async function discardIfSpare({ id }) {
  if (!uploads.has(id) || judges.has(id)) return;
  const isUnused = (kind) =>
    call(query(kind, { dataset_id: id, limit: 1 })).then(
      ({ items }) => !items.length,
      () => false,
    );
  if ((await isUnused("jobs")) && (await isUnused("models"))) await discard(id);
}
