// The view of the slices: its controls, the heat map that they choose, and the cell whose details are shown.

const heatmap = (() => {
  const ROWS = 40;
  const MORE_ROWS = 200;
  const table = byId("heat");
  let list = null;
  let drawn = null; // the wish that the table shows
  let detailed = null; // and what the details show

  /** What the address asks for. A change, and any AP, has its own thresholds, so the controls do not apply to it. */
  function wishIn(state) {
    const change = state.change in list.changes ? state.change : null;
    const metric = state.metric in FIGURES ? state.metric : "recall";
    const hasThresholds = !change && !FIGURES[metric].iou;
    return {
      change,
      metric,
      hasThresholds,
      at: hasThresholds ? picked(state, ["iou", "score"]) : {},
      by: state.by ?? "all",
      filter: state.filter ?? "",
      order: state.order ?? (change ? "worst" : "targets"),
      column: state.column,
      rows: parseInt(state.rows) || ROWS,
    };
  }

  function drawTable(wish, counts) {
    const classes = drawHeatTable(table, list, wish, counts);
    const showMore = () => address.change({ rows: wish.rows + MORE_ROWS }, { replace: true });
    const cut = [
      `These are ${grouped(wish.rows)} of ${counted(classes, "class")}. `,
      el("button", { type: "button", onclick: showMore }, "Show more"),
    ];
    fill(byId("heat-cut"), classes > wish.rows && cut, wish.filter && !classes && "No class has that in its name.");
  }

  function showControls(wish) {
    const { change, metric } = wish;
    const changes = Object.keys(setup.metrics).filter((name) => name in list.changes);
    byId("heat-mode").hidden = !changes.length;
    for (const button of byId("heat-mode").children) {
      button.ariaPressed = (button.value === "change") === Boolean(change);
    }
    const options = change
      ? changes.map((name) => [name, setup.metrics[name]])
      : Object.entries(FIGURES).map(([name, { words }]) => [name, words]);
    setOptions(byId("heat-metric"), options, change ?? metric);
    const attributes = new Set(list.patterns.map(({ key }) => key.attribute).filter((name) => name !== "all"));
    setOptions(byId("heat-by"), [["all", list.hasOcclusion ? "size and occlusion" : "size"], ...attributes], wish.by);
    byId("heat-order").value = wish.order;
    setText(byId("heat-filter"), wish.filter);

    const thresholds = change
      ? ` The change is the verdict's own, so the ${setup.similarity} and score are fixed.`
      : "";
    byId("heat-meaning").textContent = setup.terms[change ?? FIGURES[metric].term] + thresholds;
    byId("heat-legend-value").hidden = Boolean(change);
    byId("heat-legend-change").hidden = !change;
  }

  function showThresholds({ change, metric, hasThresholds, at }) {
    const iou = at.iou ?? FIGURES[change ?? metric]?.iou ?? setup.primary_iou;
    setOptions(byId("heat-iou"), hasThresholds ? setup.ious : [], iou);
    const slider = byId("heat-score");
    const score = Number(at.score ?? setup.usual_score);
    const distances = setup.scores.map((each) => Math.abs(Number(each) - score));
    Object.assign(slider, { max: setup.scores.length - 1, value: distances.indexOf(Math.min(...distances)) });
    const operating = setup.has_deployed ? "deployed" : String(setup.usual_score);
    const ownScore = ["recall_at_score", "false_positives"].includes(change) ? "operating" : "any";
    byId("heat-score-value").value = slider.ariaValueText = hasThresholds ? (at.score ?? operating) : ownScore;
    byId("heat-iou").disabled = !hasThresholds;
    slider.disabled = !hasThresholds || !setup.scores.length;
    slider.hidden = !hasThresholds;
    byId("heat-operating").hidden = at.score == null;
  }

  function showChosen(state, wish, counts) {
    const slice = list.find(state) ?? list.at(0, list.everything);
    const chosen = table.querySelector(`[data-slice="${slice}"]`);
    for (const button of table.querySelectorAll(".cell")) button.ariaPressed = button === chosen;
    setTabStop(table, ".cell", chosen);
    if (slice === undefined) return details.show(null);
    const wanted = JSON.stringify([slice, wish.at, wish.change, wish.metric]);
    if (detailed === wanted) return;
    detailed = wanted;
    details.show({
      name: list.nameOf(slice),
      key: list.keyOf(slice),
      enclosure: list.enclosureOf(slice),
      counts: rowOf(counts, slice),
      at: wish.at,
      state: wish,
      delta: list.changes[wish.change]?.delta[slice],
    });
  }

  /** No figure may stay under controls that it does not belong to. */
  function clear() {
    drawn = detailed = null;
    fill(table);
    details.show(null);
  }

  function show(state) {
    showIn(byId("heat-status"), async (isLatest) => {
      list ??= indexedSlices(await source.ask("slices"));
      if (!isLatest()) return;
      const wish = wishIn(state);
      showControls(wish);
      showThresholds(wish);
      const counts = await source.ask("counts", wish.at).catch((error) => {
        if (isLatest()) clear();
        throw error;
      });
      if (!isLatest()) return;
      if (drawn !== JSON.stringify(wish)) drawTable(wish, counts);
      drawn = JSON.stringify(wish);
      showChosen(state, wish, counts);
    });
  }

  function withMode(mode) {
    const { change, metric } = wishIn(address.state);
    if (mode === "value") return { change: null, metric: change === "ap" ? "ap" : null };
    const alike = FIGURES[metric].compared ?? (metric === "precision" ? "false_positives" : "ap");
    return { change: change ?? (alike in list.changes ? alike : "ap"), metric: null, iou: null, score: null };
  }

  function withScore(position) {
    const score = setup.scores[position];
    return { score: Number(score) === setup.usual_score && !setup.has_deployed ? null : score };
  }

  for (const button of byId("heat-mode").children) {
    button.addEventListener("click", () => address.change(withMode(button.value)));
  }
  bind(byId("heat-metric"), "metric", (name) => ({ [wishIn(address.state).change ? "change" : "metric"]: name }));
  bind(byId("heat-by"), "by", (by) => ({
    by,
    column: null,
    size: null,
    occlusion: null,
    attribute: null,
    value: null,
  }));
  bind(byId("heat-score"), "score", withScore);
  for (const name of ["iou", "order", "filter"]) bind(byId(`heat-${name}`), name);
  byId("heat-operating").addEventListener("click", () => address.change({ score: null }));
  withArrowKeys(table, ".cell");
  table.addEventListener("click", (event) => {
    const { slice, column } = event.target.closest("button")?.dataset ?? {};
    if (column) address.change({ order: "worst", column });
    if (!slice) return;
    address.change(list.keyOf(slice));
    const isBelow = getComputedStyle(byId("cell")).position !== "sticky";
    if (isBelow) byId("cell").scrollIntoView({ behavior: "smooth" });
  });
  return { show };
})();
