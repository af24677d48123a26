// Figures, times and names as people read them.

export function number(value, digits = 3) {
  if (value == null) return "–";
  const size = Math.abs(value);
  // An AUC of 0.99996 is not a perfect 1.
  if (size < 1 - 1e-9 && Number(size.toPrecision(digits)) === 1) return number(value, digits + 1);
  if (size === 0 || (size >= 1e-3 && size < 1e6)) return String(Number(value.toPrecision(digits)));
  return value.toExponential(digits - 1).replace(/\.?0*e/, "e");
}

export function percent(share) {
  if (share == null) return "–";
  if (share > 0 && share < 1e-4) return "<0.01%";
  if (share >= 0.9995 && share < 1) return ">99.9%";
  return `${share > 0 && share < 0.01 ? number(100 * share, 2) : (100 * share).toFixed(1)}%`;
}

// A share that the user typed, with all its digits.
export const asked = (share) => share.toLocaleString("en", { style: "percent", maximumSignificantDigits: 10 });

// A figure from 0 to 1, such as an AUC, which only a perfect model shows as 1.
export function score(value) {
  if (value == null) return "–";
  return value >= 0.9995 && value < 1 ? ">0.999" : value.toFixed(3);
}

// Losses keep their last zeros, so that a column of them lines up.
const loss = (value) => (value >= 0.01 && value < 100 ? value.toFixed(3) : number(value));

// By their fields in an evaluation. `interval` is the field of the 95% interval, if there is one.
export const METRICS = {
  error_rate: { name: "error rate", show: percent, interval: "error_interval" },
  log_loss: { name: "log loss", show: loss, interval: "log_loss_interval" },
  auc: { name: "AUC", show: score, interval: "auc_interval" },
  average_precision: { name: "average precision", show: score },
  micro_f1: { name: "micro F1", show: score },
  cost: { name: "mean cost", show: number },
};
export const metricName = (metric) => METRICS[metric]?.name ?? metric;
export const metricHeading = (metric) => capitalised(metricName(metric));

// A difference. Small ones are the usual kind, so they too are written out.
export function signed(value) {
  const size = Math.abs(value);
  const text =
    size < 1e-6 ? number(size, 1) : size.toLocaleString("en", { maximumSignificantDigits: size < 10 ? 2 : 3 });
  if (value === 0) return text;
  return value < 0 ? `−${text}` : `+${text}`;
}

export const range = (interval, show = percent) => interval.map((end) => show(end)).join(" to ");
export const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
export const count = (value) => value.toLocaleString("en");
export const counted = (total, noun) => `${count(total)} ${noun}${total === 1 ? "" : "s"}`;
export const quoted = (label) => `“${label}”`;
export const listed = (texts) => new Intl.ListFormat("en").format(texts);
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const spaced = (name) => name.replace(/[._]/g, " ");
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const duration = (seconds) =>
  seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
export const featureName = ({ column, level }) => (level == null ? String(column) : `${column}: ${level}`);
export const shortId = (id) => id.slice(-6);

// What is no number stays text, for the server to name in its refusal. A number field would drop a comma unseen.
export const numeric = (text) => (text.trim() && Number.isFinite(Number(text)) ? Number(text) : text);

// Of a job or a model. The server's search knows this form too.
export const title = ({ name, spec, dataset_name: dataset }) =>
  (name ?? spec.name)?.trim() || `${spec.target || "labels"} of ${dataset || "a dataset"}`;

function inBrief(value) {
  if (!Array.isArray(value)) return number(value, 6);
  return Array.isArray(value[0]) ? value.length : value.join("/");
}

// A job's or a model's main settings, in a line.
export function recipe({ spec }) {
  const options = Object.entries(spec[spec.model] ?? {}).filter(
    ([, value]) => typeof value === "number" || Array.isArray(value),
  );
  const penalty = spec.penalty === "none" ? "no penalty" : spec.penalty;
  const parts = [
    ...[spec.model, spec.loss, penalty, spec.solver !== "auto" && spec.solver].filter(Boolean).map(spaced),
    typeof spec.lambda === "number" && `λ ${number(spec.lambda)}`,
    spec.C && `C ${number(spec.C)}`,
    ...options.slice(0, 2).map(([name, value]) => `${spaced(name)} ${inBrief(value)}`),
    spec.search && `search of ${listed(Object.keys(spec.search).map(spaced))}`,
    spec.ignore?.length && `${counted(spec.ignore.length, "column")} left out`,
    spec.threshold != null && "threshold",
    spec.costs && "costs",
    spec.class_weight && "class weights",
    spec.guarantee && "guarantee",
    spec.calibrate && "calibrated",
    spec.seed && `seed ${spec.seed}`,
  ];
  return parts.filter(Boolean).join(", ");
}
