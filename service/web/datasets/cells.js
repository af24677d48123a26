// Cutting a line of text into cells, as a CSV reader does.

export function cellsOf(line, delimiter) {
  const unquoted = ([, quoted, plain]) => (quoted?.replaceAll('""', '"') ?? plain).trim();
  if (delimiter === " ") return [...line.matchAll(/"((?:[^"]|"")*)"|(\S+)/g)].map(unquoted);
  const mark = `\\u{${delimiter.codePointAt(0).toString(16)}}`;
  const cell = new RegExp(`(?:^|${mark})(?: *"((?:[^"]|"")*)" *(?=${mark}|$)|([^${mark}]*))`, "gu");
  // Without the space, the search would skip a separator after an empty first cell.
  return [...` ${line}`.matchAll(cell)].map(unquoted);
}
