import { call } from "./api.js";
import { faint, fill, form, h, row, table } from "./dom.js";

// A table of a route's items, with a button for the next page. A narrow screen leaves out the last column.
export async function list(path, header, cells, empty) {
  const element = h("div", { className: "list" });
  const rows = [];
  async function more(cursor = "") {
    const page = await call(`${path}?limit=50&cursor=${cursor}`);
    rows.push(...page.items.map(cells));
    const button = page.next && form(() => more(page.next), row(h("button", {}, "Show more")));
    fill(element, rows.length ? table(header, rows) : faint(empty), button);
  }
  await more();
  return element;
}

export function describe(spec) {
  const parts = [spec.model, spec.loss, spec.penalty, spec.solver !== "auto" && spec.solver];
  return spec.name ?? `${spec.target ?? "labels"}: ${parts.filter(Boolean).join(", ")}`;
}
