// The server's messages, in the page's words. The server writes for programmers too, so it keeps to two rules: advice
// about a route has a sentence of its own, and how the API spells a thing is in parentheses that open with a backtick.

// Names of the API's that read best as ordinary words.
const TERMS = new Map([
  ["elastic_net", "elastic net"],
  ["error_rate", "error rate"],
  ["guarantee", "guarantee"],
  ["interior_point", "interior point"],
  ["log", "log"],
  ["log_loss", "log loss"],
  ["min_leaf", "leaf size"],
  ["min_probability", "least probability"],
  ["positive", "class of interest"],
  ["squared_hinge", "squared hinge"],
  ["threshold", "threshold"],
  ["types", "column types"],
  ["unit_rows", "unit rows"],
  ["worse", "worse"],
]);
const labels = new Map();

// Each screen says what it calls the API's fields. Any page may show a message that names one.
export function nameFields(labelOfField) {
  for (const [field, label] of Object.entries(labelOfField)) labels.set(field, label);
}

// No quotation starts at an escaped mark, or a long run of those would be searched again from each.
const QUOTED = /(?<![\w`\\])'(?:[^'\\]|\\.)*'(?!\w)|(?<!\\)"(?:[^"\\]|\\.)*"|“[^“”]*”/g;
const ROUTE = /\b(GET|POST|PUT|DELETE) \//;
const FOR_PROGRAMMERS = / \(`[^()]*\)/g;
// A field's name is in backticks, or has an underscore or a point, or leads a sentence with a colon.
const FIELD = /`[^`]*`|(?<![\w./-])[a-z][a-z\d]*(?:[_.][a-z\d]+)+(?![\w/-])|(?<=^|\. )[a-z]+(?=: )/g;

// Users' text is quoted, and must stay as it is. So a number stands in for each quotation until `restore`.
function withoutQuotations(message) {
  const quotations = [];
  const text = message.replace(QUOTED, (quotation) => `"${quotations.push(quotation) - 1}"`);
  return { text, restore: (part) => part.replace(/"(\d+)"/g, (whole, at) => quotations[at] ?? whole) };
}

const unmarked = (field) => field.replaceAll("`", "");

export const fieldsIn = (message) => (withoutQuotations(message).text.match(FIELD) ?? []).map(unmarked);

function withoutRoutes(text) {
  const others = text.split(/(?<=\.) /).filter((sentence) => !ROUTE.test(sentence));
  return others.join(" ") || text;
}

function inWords(field) {
  const name = unmarked(field);
  return TERMS.get(name) ?? (labels.has(name) ? `“${labels.get(name)}”` : field);
}

// Pieces of prose, and between each two a name in backticks that the page has no word for.
export function worded(message) {
  const { text, restore } = withoutQuotations(message);
  const plain = withoutRoutes(text).replace(FOR_PROGRAMMERS, "").replace(FIELD, inWords);
  return plain.split(/`([^`]*)`/).map(restore);
}
