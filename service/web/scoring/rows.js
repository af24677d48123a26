// From what a user types or pastes to an instance. Cells stay text, to be read as the training file was.

import { numeric } from "../core/format.js";
import { cellsOf } from "../datasets/cells.js";

// Rows with other numbers of channels cannot be made from a picture's file.
export const takesPictures = ({ image_shape: shape }) => Boolean(shape) && [1, 3].includes(shape[2] ?? 1);

// In the order to try them. `delimiter` is the file's own, which is not known without its dataset.
function separators(line, model, { decimal, delimiter }) {
  const mayBeDecimal = decimal === "," && !line.includes('"');
  const mayBeWords = delimiter || model.inputs.some(({ type }) => type === "text");
  const all = ["\t", delimiter, ";", "|", !mayBeDecimal && ",", !mayBeWords && " "];
  return all.filter((each) => each && line.includes(each));
}

// A row may have all the training file's columns, all but the target, or only the model's inputs.
// Gives pairs of a column's name and its text.
export function pastedRow(text, model, layout) {
  const line = text.replace(/^[\r\n]+|[\r\n]+$/g, "");
  if (/[\r\n]/.test(line.replace(/"[^"]*"/g, ""))) {
    throw new Error("That is more than one line. Paste a single row, without the header.");
  }
  const { columns, target } = layout;
  const orders = [columns, columns.filter((name) => name !== target), model.inputs.map(({ name }) => name)];
  // The last separator cuts nothing, for a row of one cell.
  for (const separator of [...separators(line, model, layout), "\t"]) {
    const cells = cellsOf(line, separator);
    const order = orders.find(({ length }) => length === cells.length);
    if (order) return order.map((name, at) => [name, cells[at]]);
  }
  const counts = [...new Set(orders.map(({ length }) => length))].join(" or ");
  throw new Error(`That is not one row of ${counts} cells. Put a cell that holds the separator in double quotes.`);
}

// A value is text, unless it came from a stored row.
export function spelt(value, { decimal }) {
  if (typeof value === "number") return String(value).replace(".", decimal);
  return Array.isArray(value) ? value.map((entry) => entry ?? "NA").join(", ") : String(value ?? "");
}

function sent(value, { type, format }, { decimal }) {
  if (typeof value !== "string") return value ?? null;
  const text = value.trim();
  if (text === "") return null;
  if (type === "vector" && /^[^[].*[\s,]/s.test(text)) return `[${text}]`;
  // As text, 1.234 might be doubted for a thousand and more.
  const isPlain = type === "number" && !format && decimal === "." && /^-?\d+(\.\d+)?$/.test(text);
  return isPlain ? Number(text) : value;
}

export const tableInstance = (values, model, layout) =>
  Object.fromEntries(model.inputs.map((input) => [input.name, sent(values.get(input.name), input, layout)]));

const entryOf = (cell) => (cell === "" || cell === "NA" ? null : numeric(cell));

export const matrixText = ({ indices, values }) =>
  indices.map((index, at) => `${index}:${values[at] ?? "NA"}`).join(" ");

export function matrixInstance(text) {
  const cells = text.trim().split(/\s*,\s*|\s+/);
  if (!cells.some((cell) => cell.includes(":"))) return cells.map(entryOf);
  const pairs = cells.slice(cells[0].includes(":") ? 0 : 1); // a label may come first
  const odd = pairs.find((pair) => !/^\d+:[^:]+$/.test(pair));
  if (odd !== undefined) throw new Error(`row: ${JSON.stringify(odd)} is not an index and a value, such as 3:0.5.`);
  const parts = pairs.map((pair) => pair.split(":"));
  return { indices: parts.map(([index]) => Number(index)), values: parts.map(([, value]) => entryOf(value)) };
}
