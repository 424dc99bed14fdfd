// The heat map's table: a row for each class, and a column for each pattern of one attribute.

/** Fill the table, and return how many classes match the filter. */
function drawHeatTable(table, list, wish, counts) {
  const read = (slice) => readCell(list, wish, counts, slice);
  const groups = columnGroups(list, wish.by);
  const columns = groups.flatMap((group) => group.columns);
  const sorted = columns.find(({ pattern }) => String(pattern) === wish.column) ?? columns[0];
  const labels = orderedClasses(list, wish, read, sorted?.pattern);

  function line(label) {
    const name = label ? list.classes[label] : "all classes";
    const cells = columns.map(({ pattern, isFirst }) => {
      const slice = list.at(label, pattern);
      return el("td", { class: isFirst && "first" }, slice !== undefined && cellButton(list, slice, read(slice)));
    });
    return el("tr", {}, el("th", { scope: "row", title: name }, name), cells);
  }

  const focused = table.contains(document.activeElement) && document.activeElement.dataset.column;
  const lines = [0, ...labels.slice(0, wish.rows)].map(line);
  fill(table, heatHead(groups, wish, sorted), el("tbody", {}, lines));
  if (focused) table.querySelector(`[data-column="${focused}"]`)?.focus();
  return labels.length;
}

/** Each group has a `heading`: a size, or a value of the attribute. Its columns' `words` say what else they fix. */
function columnGroups(list, by) {
  const groups = new Map();
  for (const [pattern, { key }] of list.patterns.entries()) {
    if (key.attribute !== by || (key.occlusion !== "all" && !list.hasOcclusion)) continue;
    let heading = key.value;
    let words = [key.size, key.occlusion].filter((part) => part !== "all").join(", ");
    if (by === "all") {
      heading = key.size === "all" ? "all sizes" : key.size;
      words = list.hasOcclusion ? key.occlusion : "";
    }
    if (!groups.has(heading)) groups.set(heading, { heading, columns: [] });
    const { columns } = groups.get(heading);
    columns.push({ pattern, heading, words, isFirst: columns.length === 0 });
  }
  return [...groups.values()];
}

function orderedClasses(list, wish, read, pattern) {
  const part = wish.filter.trim().toLowerCase();
  const whole = (label) => list.at(label, list.everything);
  const matches = (label) =>
    label > 0 && whole(label) !== undefined && list.classes[label].toLowerCase().includes(part);
  const labels = [...list.classes.keys()].filter(matches);
  if (wish.order === "targets") {
    return labels.sort((a, b) => list.slices.targets[whole(b)] - list.slices.targets[whole(a)]);
  }
  if (wish.order !== "worst") {
    return labels.sort((a, b) => list.classes[a].localeCompare(list.classes[b], undefined, { numeric: true }));
  }

  // Regressions lead. Cells with few targets come after the others, since their figures are mostly luck.
  function ranked(label) {
    const slice = list.at(label, pattern);
    const { badness, verdict } = slice === undefined ? {} : read(slice);
    if (badness == null) return { label, tier: 3, badness: 0 };
    if (wish.change && verdict === "regressed") return { label, tier: 0, badness };
    return { label, tier: list.slices.low_support[slice] ? 2 : 1, badness };
  }
  const worstFirst = labels.map(ranked).sort((a, b) => a.tier - b.tier || b.badness - a.badness);
  return worstFirst.map(({ label }) => label);
}

function heatHead(groups, wish, sorted) {
  const columns = groups.flatMap((group) => group.columns);
  const hasTwoRows = columns.some(({ words }) => words);
  const corner = (words) => el("th", { scope: "col", class: "corner" }, words);
  const spanning = (group) =>
    el("th", { scope: "colgroup", colspan: group.columns.length, class: "first" }, group.heading);

  function sorter(column) {
    const title = "Sort by this column, the worst first";
    const words = hasTwoRows ? column.words || "all" : column.heading;
    const button = el("button", { type: "button", "data-column": column.pattern, title }, words);
    const isSorted = wish.order === "worst" && column === sorted;
    return el("th", { scope: "col", class: column.isFirst && "first", "aria-sort": isSorted && "ascending" }, button);
  }

  const upper = hasTwoRows && el("tr", {}, corner(""), groups.map(spanning));
  const lower = el("tr", {}, corner(hasTwoRows && wish.by === "all" ? "occlusion" : ""), columns.map(sorter));
  return el("thead", {}, upper, lower);
}

function cellButton(list, slice, { text, note, words, tone, strength, verdict }) {
  const name = list.nameOf(slice);
  const classes = ["cell", tone, list.slices.low_support[slice] && "thin", isBeyondNoise(verdict) && verdict];
  const attributes = {
    type: "button",
    class: classes.filter(Boolean).join(" "),
    style: `--strength: ${strength ?? 0}`,
    "data-slice": slice,
    "data-name": name,
    title: `${name}\n${words}`,
    "aria-label": `${name}: ${words}, ${counted(list.slices.targets[slice], "target")}`,
  };
  return el("button", attributes, text, el("small", {}, note));
}
