// Uploading, and starting a job.

import { call } from "./api.js";
import { faint, field, fill, form, go, h, link, option, row, section, table, warnings, when, wideField } from "./dom.js";
import { capabilities } from "./families.js";
import { list } from "./lists.js";
import { numeric } from "./trial.js";

const UPLOAD_OPTIONS = ["encoding", "delimiter", "decimal", "skip_rows", "sheet", "date_order", "missing_values", "types"];
const CHOICES = ["model", "loss", "penalty", "solver"];
const NUMBERS = { lambda: "auto", epsilon: "0.0001", max_seconds: "3600" };

const train = async (spec) => go(`jobs/${(await call("train", { json: spec })).id}`);
const folded = (title, ...fields) => h("details", {}, h("summary", {}, title), h("div", { className: "fields" }, fields));

export async function datasetsPage() {
  const cells = (each) => [link(`datasets/${each.id}`, each.name), each.rows, each.width, when(each.created_at)];
  const stored = await list("datasets", ["Name", "Rows", "Columns", "Uploaded"], cells, "Nothing is uploaded yet.");
  const example = form(
    () => train({ dataset_id: "example", target: "diagnosis" }),
    row(h("button", {}, "Train on the example"), faint("569 breast tumours, benign or malignant.")),
  );
  return [h("h1", {}, "Train a classifier, with proof"), section(null, uploader(), example), section("Datasets", stored)];
}

function uploader() {
  const file = h("input", { type: "file", name: "file", required: true, onchange: () => element.requestSubmit() });
  const formats = faint("CSV, Excel, JSON, Parquet, ARFF, LIBSVM, IDX, NumPy, PLINK or a zip of pictures");
  const zone = h("div", { className: "drop" }, field(h("h2", {}, "Drop a file here, or choose one"), file), formats);
  zone.ondragover = (event) => (event.preventDefault(), zone.classList.add("over"));
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = (event) => {
    event.preventDefault();
    zone.ondragleave();
    file.files = event.dataTransfer.files;
    element.requestSubmit();
  };
  const options = folded(
    "How to read it",
    UPLOAD_OPTIONS.map((name) => field(name, h("input", { name, placeholder: name === "encoding" ? "utf-8" : "auto" }))),
    field("labels (a second file)", h("input", { type: "file", name: "labels" })),
    field("variants (a PLINK .bim)", h("input", { type: "file", name: "variants" })),
    h("button", {}, "Upload again"),
  );
  const upload = async (body) => go(`datasets/${(await call("datasets", { method: "POST", body })).id}`);
  const element = form(upload, zone, options);
  return element;
}

export async function datasetPage(_, id) {
  const [dataset, { combinations, familyOf }] = await Promise.all([call(`datasets/${id}`), capabilities()]);
  const { columns } = dataset;
  const target = h("select", { name: "target" }, columns.map(({ name }) => option(name)));
  target.selectedIndex = columns.length - 1;
  const ignore = h("select", { name: "ignore", multiple: true, size: Math.min(columns.length, 6) }, columns.map(({ name }) => option(name)));
  const numbers = Object.entries(NUMBERS).map(([name, placeholder]) => field(name, h("input", { name, placeholder })));
  const isTable = dataset.kind === "table";

  function submit(values) {
    const spec = { dataset_id: dataset.id, ignore: values.getAll("ignore"), calibrate: values.has("calibrate") };
    for (const [name, value] of values) {
      if (name in spec || !value) continue;
      const [group, own] = name.split(".");
      if (own) spec[group] = { ...spec[group], [own]: optionValue(value, familyOf(spec).options.properties[own]) };
      else spec[name] = name in NUMBERS ? numeric(value) : value;
    }
    // So that every model has figures on rows that it did not see. Out-of-bag figures are of that kind.
    return train(familyOf(spec).out_of_bag ? spec : { ...spec, validation: {} });
  }
  const compared = combinations.find((each) => familyOf(each).compares).model;
  const best = h("button", { type: "button", onclick: findBest }, "Find the best model");
  function findBest() {
    const { model } = best.form.elements;
    model.value = compared;
    model.dispatchEvent(new Event("change"));
    best.form.requestSubmit();
  }
  const controls = row(isTable && field("Target", target), h("button", { className: "main" }, "Train"), best);
  const calibrate = field("calibrate", h("input", { type: "checkbox", name: "calibrate" }));
  const ownFields = h("div", { className: "contents" });
  const showFamily = (model) => fill(ownFields, optionFields(familyOf({ model })));
  const options = folded("Options", choices(combinations, showFamily), ownFields, numbers, calibrate, isTable && wideField("ignore", ignore));
  const cells = columns.map(({ name, type, format, missing }) => [name, format ?? type, missing]);
  return [
    h("h1", {}, dataset.name),
    section(null, faint(`${dataset.rows} rows, ${dataset.width} columns`), warnings(dataset.warnings), form(submit, controls, options)),
    isTable && section("Columns", table(["Name", "Type", "Missing"], cells)),
  ];
}

// Each list offers only what the server allows with the choices before it.
function choices(combinations, showFamily) {
  const selects = CHOICES.map((name) => h("select", { name, onchange: narrow }));
  function narrow() {
    let left = combinations;
    for (const select of selects) {
      const { name, value } = select;
      const values = [...new Set(left.map((each) => each[name]))].filter((each) => each && (name === "model" || each !== "auto"));
      fill(select, name !== "model" && option("", "auto"), values.map((each) => option(each)));
      if (values.includes(value)) select.value = value;
      left = left.filter((each) => !select.value || each[name] === select.value);
    }
  }
  narrow();
  const [model] = selects;
  model.addEventListener("change", () => showFamily(model.value));
  showFamily(model.value);
  return selects.map((select) => field(select.name, select));
}

function optionFields({ name: family, options }) {
  return Object.entries(options?.properties ?? {}).map(([own, schema]) => {
    const shared = { name: `${family}.${own}`, title: schema.description ?? "" };
    const input = () => h("input", { ...shared, placeholder: String(schema.default ?? "auto") });
    const select = () => h("select", shared, option("", schema.default ?? "auto"), schema.enum.map((each) => option(each)));
    return field(shared.name, schema.enum ? select() : input());
  });
}

function optionValue(text, schema) {
  const { type } = schema.anyOf?.[0] ?? schema;
  if (type === "boolean" || type === "object") return parsed(text);
  if (type === "array") return text.trim().split(/\s*,\s*|\s+/).map(numeric);
  return type === "string" ? text : numeric(text);
}

// What is not JSON stays text, for the server to name in its refusal.
function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
