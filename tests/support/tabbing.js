// Watches a walk through the page by the Tab key. `presses` says how many more it takes at least, and `end` gives
// the faults and puts the focus back.

() => {
  const root = document.querySelector("dialog:modal") ?? document.body;
  const kinds = "a[href], button, input, select, textarea, summary, [tabindex='0']";
  const isControl = (each) => each.checkVisibility({ visibilityProperty: true }) && !each.matches(":disabled");
  // The arrow keys move among radio buttons.
  const isReached = (each) =>
    stops.some((stop) => stop === each || (each.type === "radio" && stop.type === "radio" && stop.name === each.name));
  const controls = [...root.querySelectorAll(kinds)].filter(isControl);
  const [stops, faults, before] = [[], [], document.activeElement];
  const scrolled = [...document.querySelectorAll("html, .scroll")].map((it) => [it, it.scrollLeft, it.scrollTop]);
  let isOver = false;
  const note = (fault, element) => faults.push([fault, element.outerHTML.slice(0, 200)]);

  function goesBack(from, to) {
    if (!from?.isConnected || to.closest(".tray")) return false;
    const [one, other] = [[...from.getClientRects()].at(-1), to.getClientRects()[0]];
    if (!one || other.top >= one.bottom - 2) return false;
    const isAbove = other.bottom <= one.top + 2;
    return isAbove ? other.left < one.right - 2 : other.right <= one.left;
  }
  // A stop is judged when the key comes up, since by then it has been scrolled into view.
  function judge() {
    const stop = document.activeElement;
    if (isOver || stop === stops.at(-1)) return; // a date has a stop for each of its parts
    isOver = stop === document.body || stops.includes(stop);
    if (isOver) return;
    const { outlineStyle, outlineWidth, opacity } = getComputedStyle(stop);
    const isMarked = outlineStyle !== "none" && parseFloat(outlineWidth) > 0 && opacity > 0;
    if (!isMarked || stop.getBoundingClientRect().width < 2) note("the focus cannot be seen", stop);
    if (goesBack(stops.at(-1), stop)) note("out of reading order", stop);
    stops.push(stop);
  }
  const left = () => controls.filter((each) => isControl(each) && !isReached(each));
  function presses() {
    const isFurtherRadio = (each, at, all) =>
      each.type === "radio" && all.findIndex(({ name }) => name === each.name) < at;
    return isOver ? 0 : left().filter((...each) => !isFurtherRadio(...each)).length;
  }
  function end() {
    for (const each of left()) note("not reached", each);
    removeEventListener("keyup", judge);
    document.activeElement.blur();
    before.focus({ preventScroll: true });
    for (const [each, x, y] of scrolled) each.scrollTo(x, y);
    return faults;
  }
  const start = Object.assign(document.createElement("span"), { tabIndex: -1 });
  root.prepend(start);
  start.focus();
  start.addEventListener("blur", () => setTimeout(() => start.remove()));
  addEventListener("keyup", judge);
  return { presses, end };
};
