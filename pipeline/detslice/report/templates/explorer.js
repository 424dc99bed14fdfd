// The slice explorer. report/explorer.py writes its data. Text goes into the page through textContent only.
(async () => {
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  const PAGE = 20, MISSING = 65535;

  async function unpack(packed, Type) {
    const arrays = {};
    for (const [name, text] of Object.entries(packed)) {
      const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
      const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
      arrays[name] = new Type(await new Response(stream).arrayBuffer());
    }
    return arrays;
  }
  const counts = await unpack(data.counts, Int32Array), shares = await unpack(data.shares, Uint16Array);
  const shareAt = (name, index) => (shares[name][index] === MISSING ? null : shares[name][index] / 1e4);

  const patternKey = (p) => JSON.stringify([p.size, p.occlusion, p.attribute, p.value]);
  const patternNumbers = new Map(data.patterns.map((pattern, number) => [patternKey(pattern), number]));
  const slices = new Map(data.sliceClass.map((label, slice) => [label * data.patterns.length + data.slicePattern[slice], slice]));
  const sliceOf = (label, pattern) => slices.get(label * data.patterns.length + patternNumbers.get(patternKey(pattern)));
  const EVERYTHING = { size: "all", occlusion: "all", attribute: "all", value: "all" };
  const hasOcclusion = data.patterns.some((pattern) => !["all", "unknown"].includes(pattern.occlusion));
  const regressed = new Set(data.regressed);

  // A false positive has no occlusion, so such a slice bears its share of the enclosing slice's.
  function enclosing(slice) {
    return sliceOf(data.sliceClass[slice], data.enclosures[data.slicePattern[slice]]);
  }

  // The arrays hold what each score step adds, so a count is the sum from its threshold up.
  function countAt(name, slice, score) {
    const start = (slice * data.ious.length + Number(byId("iou").value)) * data.scores.length;
    return counts[name].subarray(start + score, start + data.scores.length).reduce((sum, step) => sum + step, 0);
  }

  function figures(slice, score = Number(byId("score").value)) {
    const around = enclosing(slice), targets = data.targets[slice], tp = countAt("tp", slice, score);
    const fp = countAt("fp", around, score), charged = around === slice ? fp : (fp * targets) / data.targets[around];
    const precision = tp + charged ? tp / (tp + charged) : null, recall = targets ? tp / targets : null;
    const f1 = targets ? (tp ? (2 * precision * recall) / (precision + recall) : 0) : null;
    return { targets, tp, fp: around === slice ? fp : null, precision, recall, f1, ap: shareAt("ap", 3 * slice) };
  }

  const fixed = (value, digits) => (value === null ? "–" : value.toFixed(digits));
  const grouped = (value) => value.toLocaleString("en-US");

  function nameOf(slice) {
    const { size, occlusion } = data.patterns[data.slicePattern[slice]];
    const hidden = { all: null, none: "no occlusion", occluded: "occluded" };
    const parts = [
      data.sliceClass[slice] ? data.classes[data.sliceClass[slice]] : null,
      size === "all" ? null : size,
      occlusion in hidden ? hidden[occlusion] : `${occlusion} occlusion`,
      data.conditions[data.slicePattern[slice]],
    ];
    return parts.filter((part) => part !== null).join(", ") || "all objects";
  }

  function add(parent, tag, text = "", properties = {}) {
    return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }, properties));
  }

  const sizeOf = (label) => data.targets[sliceOf(label, EVERYTHING)] ?? -1;
  const classOrder = data.classes.map((_, label) => label).filter((label) => sizeOf(label) >= 0).sort((a, b) => sizeOf(b) - sizeOf(a) || a - b);
  const pictured = Object.entries(data.galleries)
    .map(([anchor, key]) => [sliceOf(data.classes.indexOf(key.class_name), key), anchor])
    .filter(([slice]) => slice !== undefined); // a built-in reason has pictures, but no cell
  const galleries = new Map([...pictured].reverse()); // where a slice has two, the first
  let rowsShown = PAGE, cells = [];
  let chosen = pictured[0]?.[0] ?? sliceOf(0, EVERYTHING);

  function buildTable() {
    const attribute = byId("attribute").value, table = byId("heat"), plain = attribute === "all";
    let columns = data.patterns.filter((p) => p.attribute === attribute && (hasOcclusion || p.occlusion === "all"));
    const groupOf = (p) => (plain ? (p.size === "all" ? "all sizes" : p.size) : p.value);
    const within = (p) => (plain && hasOcclusion ? [p.occlusion] : plain ? [] : [p.size, p.occlusion].filter((part) => part !== "all")).join(", ");
    const groups = [...new Set(columns.map(groupOf))].map((name) => columns.filter((p) => groupOf(p) === name));
    columns = groups.flat();
    table.replaceChildren();
    const head = add(table, "thead"), top = add(head, "tr"), second = add(head, "tr");
    add(top, "td");
    add(second, "th", plain && hasOcclusion ? "occlusion:" : "", { scope: "row" }).style.color = "var(--quiet)";
    for (const group of groups) {
      add(top, "th", groupOf(group[0]), { colSpan: group.length, scope: "colgroup", className: "first" });
      group.forEach((pattern, n) => add(second, "th", within(pattern), { scope: "col", className: n ? "" : "first" }));
    }
    const search = byId("search").value.trim().toLowerCase();
    const matching = classOrder.filter((label) => !label || data.classes[label].toLowerCase().includes(search));
    const body = add(table, "tbody"), firsts = new Set(groups.map((group) => group[0]));
    cells = matching.slice(0, rowsShown).map((label) => {
      const row = add(body, "tr"), name = label ? data.classes[label] : "all classes";
      add(row, "th", name, { scope: "row", title: name });
      return columns.map((pattern) => {
        const cell = add(row, "td", "", { className: firsts.has(pattern) ? "first" : "" }), slice = sliceOf(label, pattern);
        if (slice === undefined) return null;
        const button = add(cell, "button", "", { type: "button", slice, title: nameOf(slice) });
        button.classList.toggle("thin", data.targets[slice] < data.minTargets);
        button.classList.toggle("worse", regressed.has(slice));
        return button;
      });
    });
    Object.assign(byId("more"), { hidden: matching.length <= rowsShown, textContent: `Show more of ${grouped(matching.length - 1)} classes` });
    paint();
  }

  function paint() {
    const metric = byId("metric").value, buttons = cells.flat().filter(Boolean);
    byId("score-value").value = data.scores[byId("score").value];
    byId("score").ariaValueText = byId("score-value").value;
    const stop = buttons.find((button) => button.slice === chosen) ?? buttons[0];
    for (const button of buttons) {
      const value = figures(button.slice)[metric], targets = data.targets[button.slice];
      button.textContent = (regressed.has(button.slice) ? "▼" : "") + fixed(value, 2);
      add(button, "small", grouped(targets));
      // The ramp steps over the middle tones, on which neither black nor white text reads well.
      const dark = value > 0.6;
      button.style.backgroundColor = value === null ? "#f3f3f3" : `hsl(205 65% ${dark ? 61 - 35 * value : 96 - 58 * value}%)`;
      button.style.color = dark && targets >= data.minTargets ? "#fff" : "#1b1f24";
      button.ariaLabel = `${button.title}: ${metric} ${fixed(value, 2)}, ${targets} targets`;
      button.ariaPressed = button.slice === chosen;
      button.tabIndex = button === stop ? 0 : -1;
    }
    if (chosen === undefined) return;
    const now = figures(chosen), [low, high] = [1, 2].map((end) => shareAt("ap", 3 * chosen + end));
    byId("cell-counts").textContent =
      `${grouped(now.tp)} of ${grouped(now.targets)} targets found${now.fp === null ? "" : `, ${grouped(now.fp)} false positives`}. ` +
      `Recall ${fixed(now.recall, 3)}, precision ${fixed(now.precision, 3)}, ` +
      `AP ${fixed(now.ap, 3)}${low === null ? "" : ` (${fixed(low, 2)} to ${fixed(high, 2)})`}.`;
    const points = data.scores.map((score, n) => ({ ...figures(chosen, n), score, chosen: n === Number(byId("score").value) }));
    charts.curve(points.filter((point) => point.precision !== null && point.recall !== null));
  }

  function open(slice) {
    chosen = slice;
    byId("cell").hidden = slice === undefined;
    paint();
    if (slice === undefined) return;
    byId("cell-name").textContent = nameOf(slice);
    Object.assign(byId("cell-pictures"), { hidden: !galleries.has(slice), href: `#${galleries.get(slice)}` });
    charts.errors(data.errorKinds.map((kind, n) => {
      const at = slice * data.errorKinds.length + n, [count, missed] = counts.errors.subarray(2 * at, 2 * at + 2);
      const label = count < 0 ? kind : `${kind} (${grouped(count)})`;
      return { kind, label, falsePositives: count < 0 || kind === "missed" ? "–" : count, missed, gain: shareAt("gain", at) };
    }));
    charts.trend(data.nights.map((night, n) => ({ night, ap: shareAt("trend", slice * data.nights.length + n) })));
  }

  function moveFocus(event) {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    let row = cells.findIndex((line) => line.includes(event.target)), column = cells[row]?.indexOf(event.target);
    if (!step || row < 0) return;
    event.preventDefault();
    do [row, column] = [row + step[0], column + step[1]];
    while (cells[row]?.[column] === null);
    cells[row]?.[column]?.focus();
  }

  function showReliability() {
    const label = Number(byId("reliability-class").value), rows = data.calibration.filter((row) => row[0] === label);
    charts.reliability(rows.map(([, size, predictions, score, precision]) => ({ size, predictions, score, precision })));
    const errors = [...new Map(rows.map((row) => [row[1], row[5]]))].map(([size, error]) => `${size} ${error.toFixed(3)}`);
    byId("calibration-error").textContent = errors.length ? `Calibration error: ${errors.join(", ")}.` : "No predictions.";
  }

  for (const name of new Set(["all", ...data.patterns.map((pattern) => pattern.attribute)])) {
    add(byId("attribute"), "option", name !== "all" ? name : hasOcclusion ? "size and occlusion" : "size", { value: name });
  }
  data.ious.forEach((iou, level) => add(byId("iou"), "option", iou, { value: level, selected: level === data.iou }));
  Object.assign(byId("score"), { max: data.scores.length - 1, value: data.score });
  for (const id of ["metric", "iou", "score"]) byId(id).addEventListener("input", paint);
  for (const id of ["attribute", "search"]) byId(id).addEventListener("input", buildTable);
  byId("controls").addEventListener("submit", (event) => event.preventDefault());
  byId("more").addEventListener("click", () => { rowsShown += 5 * PAGE; buildTable(); });
  byId("heat").addEventListener("keydown", moveFocus);
  byId("heat").addEventListener("click", (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    open(button.slice);
    byId("cell").scrollIntoView({ block: "nearest" });
  });
  buildTable();
  open(chosen);
  if (byId("reliability")) {
    for (const label of classOrder) add(byId("reliability-class"), "option", label ? data.classes[label] : "all classes", { value: label });
    byId("reliability-class").addEventListener("input", showReliability);
    showReliability();
  }
})();
