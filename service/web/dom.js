// Building the page. Strings only ever become text nodes, so users' text cannot become markup.

export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.includes("-") || name === "role" || name === "list") element.setAttribute(name, value);
    else element[name] = value;
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const section = (title, ...children) => h("section", {}, title && h("h2", {}, title), children);
export const pair = (...children) => h("div", { className: "pair" }, children);
export const row = (...children) => h("div", { className: "row" }, children);
export const faint = (...children) => h("p", { className: "faint" }, children);
export const link = (path, text) => h("a", { href: `#/${path}` }, text);
export const field = (label, ...control) => h("label", {}, label, control);
export const wideField = (label, control) => h("label", { className: "wide" }, label, control);
export const status = (name) => h("span", { className: `status ${name}` }, name);
export const failure = (message) => h("p", { className: "error", role: "alert" }, message);
export const warnings = (list) => list.map(({ message }) => h("p", { className: "warning" }, message));
export const option = (value, text = value) => h("option", { value }, text);

export function table(header, rows) {
  const head = h("tr", {}, header.map((name) => h("th", {}, name)));
  const body = rows.map((cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell))));
  return h("div", { className: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, body)));
}

export function figures(values) {
  const item = ([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value));
  return h("dl", { className: "figures" }, Object.entries(values).map(item));
}

// A table of [name, signed size] with a bar for each.
export function bars(header, entries) {
  const largest = Math.max(...entries.map(([, value]) => Math.abs(value)));
  const cells = ([name, value]) => {
    const bar = h("span", { className: value < 0 ? "bar negative" : "bar" });
    bar.style.width = `${(100 * Math.abs(value)) / largest}%`;
    return [name, number(value), bar];
  };
  return table([...header, ""], entries.map(cells));
}

// A form that shows that it is busy, and why it failed.
export function form(submit, ...children) {
  const outcome = h("div", { "aria-live": "polite" });
  const element = h("form", {}, children, outcome);
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy) return;
    element.ariaBusy = "true"; // disabling the button would lose the keyboard's place
    fill(outcome, faint("Working…"));
    try {
      fill(outcome, await submit(new FormData(element)));
    } catch (error) {
      fill(outcome, failure(error.message));
    }
    element.ariaBusy = null;
  };
  element.addEventListener("input", () => element.ariaBusy || fill(outcome));
  return element;
}

export function number(value, digits = 3) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size === 0 || (size >= 1e-3 && size < 1e6)) return String(Number(value.toPrecision(digits)));
  return value.toExponential(digits - 1).replace(/\.?0*e/, "e");
}

export const percent = (share) => (share == null ? "–" : `${(100 * share).toFixed(1)}%`);
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const go = (path) => void (location.hash = `#/${path}`);
