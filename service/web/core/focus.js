// Keeps the keyboard's place. A browser forgets it when the control that has the focus is removed or moved.

let trail = []; // the focused element, and then its ancestors

function focusOn(element) {
  if (element.tabIndex < 0 && !element.hasAttribute("tabindex")) {
    element.tabIndex = -1;
    element.addEventListener("blur", () => element.removeAttribute("tabindex"), { once: true });
  }
  element.focus({ preventScroll: true });
}

function restore() {
  if (document.activeElement !== document.body) return;
  const nearest = trail.find((element) => element.isConnected && element.checkVisibility());
  if (nearest) focusOn(nearest);
}

export function keepFocus() {
  addEventListener("focusin", (event) => {
    trail = event.composedPath().filter((each) => each instanceof Element && each.matches("body *"));
  });
  addEventListener("pointerdown", ({ target }) => {
    if (!trail[0]?.contains(target)) trail = [];
  });
  new MutationObserver(restore).observe(document.body, { childList: true, subtree: true });
}
