// From what a user types or pastes to an instance. Cells stay text, so that the server reads them as it read the training file.

import { numeric } from "../core/format.js";
import { cellsOf } from "../datasets/cells.js";

// A row may have all the training file's columns, all but the target, or only the model's inputs. Gives each column's text.
export function pastedRow(text, model, dataset) {
  const [inputs, all] = [model.inputs, dataset?.columns ?? []].map((columns) => columns.map(({ name }) => name));
  const layouts = [all, all.filter((name) => name !== model.spec.target), inputs].filter(({ length }) => length);
  const line = text.replace(/[\r\n]+$/, "");
  if (/[\r\n]/.test(line.replace(/"[^"]*"/g, "")))
    throw new Error("That is more than one line. Paste a single row, without the header.");
  const own = dataset?.read_as.delimiter;
  // A comma may be a decimal mark, so the file's own separator and the others come first.
  const delimiters = line.includes("\t") ? ["\t"] : [...new Set([/^[,;| ]$/.test(own) ? own : ";", ";", "|", ","])];
  for (const delimiter of delimiters.filter(
    (each) => each !== "," || dataset?.read_as.decimal !== "," || own === ",",
  )) {
    const cells = cellsOf(line, delimiter);
    const layout = layouts.find(({ length }) => length === cells.length);
    if (layout) return new Map(layout.map((name, at) => [name, cells[at]]));
  }
  const counts = [...new Set(layouts.map(({ length }) => length))].join(" or ");
  throw new Error(`That is not one row of ${counts} cells. Put a cell that holds the separator in double quotes.`);
}

export function tableInstance(values, model, dataset) {
  function entry({ name, type, format }) {
    const value = values.get(name) ?? "";
    if (typeof value !== "string") return [name, value];
    const isPlain =
      type === "number" && !format && dataset?.read_as.decimal === "." && /^-?\d+(\.\d+)?$/.test(value.trim());
    return [name, value.trim() === "" ? null : isPlain ? Number(value) : value];
  }
  return Object.fromEntries(model.inputs.map(entry));
}

export function matrixInstance(text) {
  const cells = text.trim().split(/\s*,\s*|\s+/);
  if (!cells.some((cell) => cell.includes(":"))) return cells.map((cell) => (cell === "" ? null : numeric(cell)));
  const pairs = cells.slice(cells[0].includes(":") ? 0 : 1).map((cell) => cell.split(":")); // a label may come first
  const part = (at) => pairs.map((pair) => (pair.length === 2 && pair[at] ? numeric(pair[at]) : pair.join(":")));
  return { indices: part(0), values: part(1) };
}
