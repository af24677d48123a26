// The server's messages, which are written for programmers, in the page's words.

import { PHRASES, TERMS } from "./phrases.js";

const labels = new Map();

// Each screen says what it calls the API's fields. Any page may show a message that names one.
export function nameFields(labelOfField) {
  for (const [field, label] of Object.entries(labelOfField)) labels.set(field, label);
}

// The server quotes users' text, which must stay as it is.
const QUOTED = /(?<![\w`])'(?:[^'\\]|\\.)*'(?!\w)|"(?:[^"\\]|\\.)*"/g;
const SENTENCE = new RegExp(`(?:${QUOTED.source}|[^])+?(?:\\.\\s+|$)`, "g");
const ROUTE = /\b(GET|POST|PUT|DELETE) \//;
// A field's name is in backticks, or has an underscore or a point, or leads a sentence with a colon.
const FIELD = /`[^`]*`|\b[a-z][a-z\d]*(?:[_.][a-z\d]+)+\b|(?<=^|\. )[a-z]+(?=: )/;
const QUOTED_OR_FIELD = new RegExp(`${QUOTED.source}|(${FIELD.source})`, "g");

const unmarked = (field) => field.replaceAll("`", "");

export function fieldsIn(message) {
  return [...message.matchAll(QUOTED_OR_FIELD)].flatMap(([, field]) => (field ? [unmarked(field)] : []));
}

// The server gives advice about a route a sentence of its own.
function withoutRoutes(message) {
  const sentences = message.match(SENTENCE) ?? [];
  const others = sentences.filter((sentence) => !ROUTE.test(sentence.replace(QUOTED, "")));
  return others.join("").trimEnd() || message;
}

function wordsFor(field) {
  return TERMS.get(field) ?? (labels.has(field) ? `“${labels.get(field)}”` : null);
}

export function plain(message) {
  let text = withoutRoutes(message);
  for (const [theirs, ours] of PHRASES) text = text.replace(theirs, ours);
  return text.replace(QUOTED_OR_FIELD, (whole, field) => (field && wordsFor(unmarked(field))) || whole);
}
