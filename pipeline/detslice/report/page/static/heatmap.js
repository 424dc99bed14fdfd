// The heat map: a row for each class, a column for each pattern. It shows one figure, or one metric's change.

const heatmap = (() => {
  const ROWS = 40,
    MORE_ROWS = 200;
  // Each figure's words, its term, and the metric of a comparison that is about the same thing.
  const FIGURES = {
    recall: ["Recall", "recall_at_score", "recall_at_score"],
    precision: ["Precision", "precision"],
    f1: ["F1", "f1"],
    ap: ["AP", "ap", "ap"],
    ap50: ["AP50", "ap50"],
    ap75: ["AP75", "ap75"],
  };
  const FIXED_IOUS = { ap: "0.5 to 0.95", ap50: "0.5", ap75: "0.75" };
  const isBeyondNoise = (verdict) => ["regressed", "improved"].includes(verdict);
  const FULL_CHANGE = 0.25; // which gets the strongest colour
  const table = byId("heat");
  let list = null,
    drawn = null,
    turn = null;

  /** The answer `slices`, with ways to look a slice up. */
  function indexed(answer) {
    const { classes, patterns, slices } = answer;
    const numbers = new Map(
      slices.label.map((label, slice) => [label * patterns.length + slices.pattern[slice], slice]),
    );
    const patternNumbers = new Map(patterns.map(({ key }, number) => [asQuery(key), number]));
    const at = (label, pattern) => numbers.get(label * patterns.length + pattern);
    return {
      ...answer,
      at,
      everything: patternNumbers.get(""),
      hasOcclusion: patterns.some(({ key }) => !["all", "unknown"].includes(key.occlusion)),
      find: (state) =>
        at(classes.indexOf(state.class_name ?? "all"), patternNumbers.get(asQuery(picked(state, SLICE_KEY.slice(1))))),
      keyOf: (slice) => ({ class_name: classes[slices.label[slice]], ...patterns[slices.pattern[slice]].key }),
      nameOf: (slice) =>
        [slices.label[slice] && classes[slices.label[slice]], patterns[slices.pattern[slice]].name]
          .filter(Boolean)
          .join(", ") || "all objects",
    };
  }

  /** What the address asks for. A change, and any AP, has its own thresholds, so the controls do not apply to it. */
  function wishIn(state) {
    const change = state.change in list.changes ? state.change : null;
    const metric = state.metric in FIGURES ? state.metric : "recall";
    const hasThresholds = !change && !(metric in FIXED_IOUS);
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

  /** A cell's words and colour. `badness` orders the cells, and is null where there is no figure. */
  function cellReader({ change, metric, at }, counts) {
    const { targets } = list.slices;
    if (change) {
      const { delta, baseline, candidate, verdict } = list.changes[change];
      return (slice) => {
        if (delta[slice] == null) return { text: "·", note: "", words: "not tested by itself", badness: null };
        const isCount = change === "false_positives"; // of which more is worse, and which has no fixed scale
        const badness = isCount ? delta[slice] : -delta[slice];
        const size = Math.abs(badness) / (isCount ? Math.max(baseline[slice], candidate[slice]) || 1 : FULL_CHANGE);
        const stands = isBeyondNoise(verdict[slice]);
        return {
          text: signed(delta[slice], isCount && Math.abs(delta[slice]) < 0.1 ? 3 : 2),
          badness,
          verdict: verdict[slice],
          note: stands ? setup.verdicts[verdict[slice]] : grouped(targets[slice]),
          words: `${setup.metrics[change]} ${fixed(baseline[slice])}, now ${fixed(candidate[slice])}: ${setup.verdicts[verdict[slice]]}`,
          tone: badness > 0 ? "bad" : "good",
          strength: stands ? 0.35 + 0.65 * Math.min(size, 1) : 0.25 * Math.min(size, 1),
        };
      };
    }
    const values = counts[metric] ?? list.slices[metric];
    const compared = asQuery(at) === "" ? list.changes[FIGURES[metric][2]] : null;
    return (slice) => {
      const value = values[slice],
        verdict = compared?.verdict[slice];
      return {
        text: fixed(value, 2),
        badness: value == null ? null : -value,
        verdict,
        note: isBeyondNoise(verdict) ? `was ${fixed(compared.baseline[slice], 2)}` : grouped(targets[slice]),
        words: `${FIGURES[metric][0]} ${fixed(value)}`,
        tone: "bad",
        strength: value == null ? 0 : (1 - value) ** 1.3,
      };
    };
  }

  /** The patterns' numbers, in groups that each have a heading. */
  function columnGroups(by) {
    const groups = new Map();
    list.patterns.forEach(({ key }, number) => {
      if (key.attribute !== by || (key.occlusion !== "all" && !list.hasOcclusion)) return;
      const heading = by !== "all" ? key.value : key.size === "all" ? "all sizes" : key.size;
      const within =
        by === "all"
          ? [list.hasOcclusion && key.occlusion]
          : [key.size, key.occlusion].filter((part) => part !== "all");
      groups.set(heading, [...(groups.get(heading) ?? []), { number, words: within.filter(Boolean).join(", ") }]);
    });
    return [...groups];
  }

  function orderedClasses(wish, read, column) {
    const { classes, slices } = list;
    const part = wish.filter.trim().toLowerCase();
    const labels = [...classes.keys()].filter(
      (label) => label && list.at(label, list.everything) !== undefined && classes[label].toLowerCase().includes(part),
    );
    const targets = (label) => slices.targets[list.at(label, list.everything)];
    const ranks = {
      targets: (label) => [-targets(label)],
      // Cells with few targets come after the others, since their figures are mostly luck.
      worst(label) {
        const slice = list.at(label, column),
          cell = slice === undefined ? {} : read(slice);
        return cell.badness == null
          ? [3, 0]
          : [wish.change && cell.verdict === "regressed" ? 0 : slices.low_support[slice] ? 2 : 1, -cell.badness];
      },
    };
    if (!(wish.order in ranks))
      return labels.sort((a, b) => classes[a].localeCompare(classes[b], undefined, { numeric: true }));
    const ranked = labels.map((label) => [ranks[wish.order](label), label]);
    return ranked.sort(([a], [b]) => a[0] - b[0] || a[1] - b[1]).map(([, label]) => label);
  }

  function cellButton(slice, read) {
    const { text, note, words, tone, strength, verdict } = read(slice);
    const name = list.nameOf(slice);
    const classes = ["cell", tone, list.slices.low_support[slice] && "thin", isBeyondNoise(verdict) && verdict];
    return el(
      "button",
      {
        type: "button",
        class: classes.filter(Boolean).join(" "),
        style: `--strength: ${strength ?? 0}`,
        "data-slice": slice,
        "data-name": name,
        title: `${name}\n${words}`,
        "aria-label": `${name}: ${words}, ${counted(list.slices.targets[slice], "target")}`,
      },
      text,
      el("small", {}, note),
    );
  }

  function drawTable(wish, counts) {
    const read = cellReader(wish, counts),
      groups = columnGroups(wish.by),
      columns = groups.flatMap(([, own]) => own);
    const sorted = columns.find(({ number }) => String(number) === wish.column) ?? columns[0];
    const labels = orderedClasses(wish, read, sorted?.number),
      firsts = new Set(groups.map(([, own]) => own[0]));
    const hasTwoHeadings = columns.some(({ words }) => words);
    const sorter = (column, words) =>
      el(
        "th",
        {
          scope: "col",
          class: firsts.has(column) && "first",
          "aria-sort": wish.order === "worst" && column === sorted && "ascending",
        },
        el(
          "button",
          { type: "button", "data-column": column.number, title: "Sort by this column, the worst first" },
          words || "all",
        ),
      );
    const corner = (words) => el("th", { scope: "col", class: "corner" }, words);
    const line = (label) =>
      el(
        "tr",
        {},
        el("th", { scope: "row", title: list.classes[label] }, label ? list.classes[label] : "all classes"),
        columns.map((column) => {
          const slice = list.at(label, column.number);
          return el("td", { class: firsts.has(column) && "first" }, slice !== undefined && cellButton(slice, read));
        }),
      );
    const focused = table.contains(document.activeElement) && document.activeElement.dataset.column;
    fill(
      table,
      el(
        "thead",
        {},
        hasTwoHeadings &&
          el(
            "tr",
            {},
            corner(""),
            groups.map(([heading, own]) =>
              el("th", { scope: "colgroup", colspan: own.length, class: "first" }, heading),
            ),
          ),
        el(
          "tr",
          {},
          corner(hasTwoHeadings && wish.by === "all" ? "occlusion" : ""),
          groups.map(([heading, own]) => own.map((column) => sorter(column, hasTwoHeadings ? column.words : heading))),
        ),
      ),
      el("tbody", {}, [0, ...labels.slice(0, wish.rows)].map(line)),
    );
    if (focused) table.querySelector(`[data-column="${focused}"]`)?.focus();
    fill(
      byId("heat-cut"),
      labels.length > wish.rows && [
        `These are ${grouped(wish.rows)} of ${counted(labels.length, "class")}. `,
        el(
          "button",
          { type: "button", onclick: () => address.change({ rows: wish.rows + MORE_ROWS }, { replace: true }) },
          "Show more",
        ),
      ],
      wish.filter && !labels.length && "No class has that in its name.",
    );
  }

  function showControls(wish) {
    const { change, metric, hasThresholds, at } = wish;
    const changes = Object.keys(setup.metrics).filter((name) => name in list.changes);
    byId("heat-mode").hidden = !changes.length;
    for (const button of byId("heat-mode").children)
      button.ariaPressed = (button.value === "change") === Boolean(change);
    const options = change
      ? changes.map((name) => [name, setup.metrics[name]])
      : Object.entries(FIGURES).map(([name, [words]]) => [name, words]);
    setOptions(byId("heat-metric"), options, change ?? metric);
    const attributes = [...new Set(["all", ...list.patterns.map(({ key }) => key.attribute)])];
    setOptions(
      byId("heat-by"),
      attributes.map((name) => [name, name !== "all" ? name : list.hasOcclusion ? "size and occlusion" : "size"]),
      wish.by,
    );
    byId("heat-order").value = wish.order;
    setText(byId("heat-filter"), wish.filter);

    const ownIou = FIXED_IOUS[change ?? metric] ?? setup.primary_iou;
    setOptions(
      byId("heat-iou"),
      (hasThresholds ? setup.ious : [ownIou]).map((iou) => [iou, iou]),
      hasThresholds ? (at.iou ?? setup.primary_iou) : ownIou,
    );
    const slider = byId("heat-score"),
      score = Number(at.score ?? setup.usual_score);
    const distances = setup.scores.map((each) => Math.abs(Number(each) - score));
    Object.assign(slider, { max: setup.scores.length - 1, value: distances.indexOf(Math.min(...distances)) });
    const operating = setup.has_deployed ? "deployed" : String(setup.usual_score);
    const ownScore = ["recall_at_score", "false_positives"].includes(change) ? "operating" : "any";
    byId("heat-score-value").value = slider.ariaValueText = hasThresholds ? (at.score ?? operating) : ownScore;
    byId("heat-iou").disabled = !hasThresholds;
    slider.disabled = !hasThresholds || !setup.scores.length;
    byId("heat-operating").hidden = at.score == null;

    const meaning = setup.terms[change ?? FIGURES[metric][1]];
    const thresholds = change ? " The change is the verdict's own, so the IoU and score are fixed." : "";
    byId("heat-meaning").textContent = meaning + thresholds;
    byId("heat-legend-value").hidden = Boolean(change);
    byId("heat-legend-change").hidden = !change;
  }

  function showChosen(state, wish, counts) {
    const found = list.find(state),
      slice = found ?? list.at(0, list.everything);
    const chosen = table.querySelector(`[data-slice="${slice}"]`);
    for (const button of table.querySelectorAll(".cell")) button.ariaPressed = button === chosen;
    setTabStop(table, ".cell", chosen);
    if (slice === undefined) return details.show(null);
    const key = list.keyOf(slice),
      own = Object.fromEntries(Object.entries(counts).map(([name, values]) => [name, values[slice]]));
    const enclosure = { class_name: key.class_name, ...list.patterns[list.slices.pattern[slice]].enclosure };
    const wanted = JSON.stringify([slice, wish.at, wish.change, wish.metric]);
    if (byId("cell").shows !== wanted)
      details.show({
        name: list.nameOf(slice),
        key,
        enclosure,
        counts: own,
        at: wish.at,
        state: wish,
        delta: list.changes[wish.change]?.delta[slice],
      });
    byId("cell").shows = wanted;
  }

  function show(state) {
    const own = (turn = Symbol());
    showIn(byId("heat-status"), async () => {
      list ??= indexed(await source.ask("slices"));
      const wish = wishIn(state);
      showControls(wish);
      const counts = await source.ask("counts", wish.at).catch((error) => {
        drawn = byId("cell").shows = null; // no figure may stay under controls that it does not belong to
        fill(table);
        details.show(null);
        throw error;
      });
      if (turn !== own) return null;
      if (drawn !== JSON.stringify(wish)) drawTable(wish, counts);
      drawn = JSON.stringify(wish);
      showChosen(state, wish, counts);
      return null;
    });
  }

  function withMode(mode) {
    const { change, metric } = wishIn(address.state);
    if (mode === "value") return { change: null, metric: change === "ap" ? "ap" : null };
    const alike = FIGURES[metric][2] ?? (metric === "precision" ? "false_positives" : "ap");
    return { change: change ?? (alike in list.changes ? alike : "ap"), metric: null, iou: null, score: null };
  }

  function withScore(position) {
    const score = setup.scores[position];
    return { score: Number(score) === setup.usual_score && !setup.has_deployed ? null : score };
  }

  for (const button of byId("heat-mode").children)
    button.addEventListener("click", () => address.change(withMode(button.value)));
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
    if (getComputedStyle(byId("cell")).position !== "sticky") byId("cell").scrollIntoView({ behavior: "smooth" }); // it is below
  });
  return { show };
})();
