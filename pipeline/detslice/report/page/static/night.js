// Show the view that the address names.
{
  const views = { overview: null, slices: heatmap, errors: confusions, scores, official: null, objects: objectsView };
  const scrolled = {};
  let current = null;

  function show() {
    const state = address.state;
    const name = Object.hasOwn(views, state.view) ? state.view : "overview";
    const isAnother = name !== current;
    if (isAnother) {
      scrolled[current] = scrollY;
      views[current]?.leave?.();
    }
    for (const tab of byId("tabs").children) {
      const isShown = tab.dataset.view === name;
      byId(`view-${tab.dataset.view}`).hidden = !isShown;
      tab.ariaCurrent = isShown ? "page" : null;
      if (isShown) tab.setAttribute("href", address.link({ ...state, ...NO_CASE, view: name })); // to come back to
    }
    if (isAnother && current) {
      scrollTo(0, name === "objects" ? 0 : (scrolled[name] ?? 0));
      if (!document.activeElement.checkVisibility()) byId(`view-${name}`).focus({ preventScroll: true });
    }
    current = name;
    views[name]?.show(state);
    for (const table of byId(`view-${name}`).querySelectorAll("table.sortable")) arrangeTable(table, state);
    lightbox.show(state);
  }

  // Another night, or another baseline, opens on the same view.
  const sameView = () => address.link({ ...address.state, ...NO_CASE, page: null });
  for (const link of document.querySelectorAll("a.night")) {
    link.addEventListener("click", () => (link.hash = sameView()));
  }
  byId("compare")?.addEventListener("submit", (event) => (event.target.action = location.pathname + sameView()));

  for (const form of document.querySelectorAll("form.controls")) {
    form.addEventListener("submit", (event) => event.preventDefault());
  }
  addEventListener("hashchange", show);
  show();
}
