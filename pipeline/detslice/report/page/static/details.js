// The details of the chosen slice, beside the heat map.

const verdictBadge = (verdict) => el("span", { class: `badge ${verdict}` }, term(verdict, setup.verdicts[verdict]));

const details = (() => {
  const SHORT_NAMES = {
    ap: "AP",
    recall_at_score: "Recall",
    recall: "Recall, any score",
    false_positives: "False per image",
    iou: `Mean ${setup.similarity}`,
    score: "Mean score",
  };

  /** The objects that tell of a change. */
  const outcomeOf = (metric, delta) => setup.telling[metric][delta > 0 ? "rose" : "fell"][0];

  function countLinks({ key, enclosure, counts, at }) {
    const count = (outcome, tone, value, words, slice = key) =>
      el(
        "a",
        { class: `count-link ${tone}`, "data-outcome": outcome, href: objectsLink({ ...slice, ...at, outcome }) },
        el("strong", {}, value),
        words,
      );
    return el(
      "div",
      { class: "count-links" },
      count("found", "right", grouped(counts.tp), "found"),
      count("missed", "missed", grouped(counts.fn), "missed"),
      counts.fp == null
        ? count("false", "false", "–", "false, in the wider slice", enclosure)
        : count("false", "false", grouped(counts.fp), "false"),
    );
  }

  function figures({ counts }, ap) {
    const interval = ap?.ap_low == null ? "" : `(${fixed(ap.ap_low, 2)} to ${fixed(ap.ap_high, 2)})`;
    return [
      term("recall_at_score", "Recall"),
      ` ${fixed(counts.recall)}, `,
      term("precision", "precision"),
      ` ${fixed(counts.precision)}`,
      ap && [", ", term("ap", "AP"), ` ${fixed(ap.ap)} `, interval && term("interval", interval)],
    ];
  }

  function changes({ key }, rows) {
    if (!setup.is_compared) return null;
    const heading = el("h4", {}, "Against the ", term("baseline", "baseline"));
    if (!rows.length) {
      return [
        heading,
        el(
          "p",
          { class: "quiet" },
          "Not tested by itself: it has the same targets as a wider slice, or the two do not share it.",
        ),
      ];
    }
    const inOrder = Object.keys(SHORT_NAMES).flatMap((metric) => rows.filter((row) => row.metric === metric));
    const line = ({ metric, baseline, candidate, delta, delta_low: low, delta_high: high, verdict }) => {
      const href = objectsLink({ ...key, outcome: outcomeOf(metric, delta) });
      const title = low == null ? null : `between ${signed(low)} and ${signed(high)}`;
      const change = el("a", { href, title }, signed(delta));
      return [term(metric, SHORT_NAMES[metric]), fixed(baseline), fixed(candidate), change, verdictBadge(verdict)];
    };
    const header = ["", "Baseline", "Now", "Change", ""];
    return [heading, dataTable({ id: "cell-changes", class: "compact" }, header, inOrder.map(line))];
  }

  function errors({ key }, rows) {
    if (!rows.length) return null;
    const most = Math.max(...rows.map((row) => row.ap_gain ?? 0)) || 1;
    const line = ({ error, count, targets_missed: missed, ap_gain: gain }) => [
      term(error, error),
      countLink(error === "missed" ? null : count, { ...key, outcome: "false", error, score: "any" }),
      countLink(missed, { ...key, outcome: "missed", error, score: "any" }),
      el("td", { class: "bar", style: `--share: ${(gain ?? 0) / most}` }, signed(gain)),
    ];
    const header = ["", "False", "Not found", term("ap_gain", "AP if fixed")];
    return [
      el("h4", {}, `Errors, at ${setup.similarity} ${setup.primary_iou} and any score`),
      dataTable({ id: "cell-errors", class: "compact" }, header, rows.map(line)),
    ];
  }

  async function curve({ key, counts, at }) {
    const answer = await source.ask("curve", { ...key, iou: at.iou });
    if (!answer.candidate) {
      return el(
        "p",
        { class: "quiet" },
        setup.has_objects ? "A slice without targets has no curve." : "A pruned night has no curves.",
      );
    }
    const points = (precisions) => {
      const end = precisions.findLastIndex((precision) => precision > 0);
      const reached = precisions
        .slice(0, end + 1)
        .map((precision, n) => [n / 100, precision, `recall ${n / 100}, precision ${precision}`]);
      return [...reached, [Math.max(end, 0) / 100, 0]];
    };
    // The counts pool the classes, where the curve is their mean, so only one class's point belongs on it.
    const hasPoint = key.class_name !== "all" && counts.precision != null;
    const series = [
      answer.baseline && { name: "baseline", look: "baseline", points: points(answer.baseline) },
      { name: answer.baseline ? "candidate" : null, look: "candidate", points: points(answer.candidate) },
      hasPoint && {
        name: "at this score",
        look: "point dotted",
        points: [
          [counts.recall, counts.precision, `recall ${fixed(counts.recall)}, precision ${fixed(counts.precision)}`],
        ],
      },
    ];
    const chart = lineChart({
      label: "Precision against recall",
      series: series.filter(Boolean),
      x: { ...SHARE_AXIS, title: "recall" },
      y: { ...SHARE_AXIS, title: "precision" },
    });
    const ofTheMean = "As in AP, this is the mean of the classes' curves. The counts above pool the classes instead.";
    return [chart, key.class_name === "all" && el("p", { class: "quiet" }, ofTheMean)];
  }

  /** The pictures that go with what the heat map shows. */
  function pictured({ key, counts, at, state, delta }) {
    if (state.change) return { ...key, outcome: outcomeOf(state.change, delta) };
    const isAboutFalse = counts.fp != null && (state.metric === "precision" || (counts.tp === 0 && counts.fn === 0));
    return { ...key, ...at, outcome: isAboutFalse ? "false" : "missed" };
  }

  /**
   * `slice` has its `name`, `key` and `enclosure`, and its `counts` `at` the chosen thresholds. Its `state` and `delta`
   * say what the heat map shows of it.
   */
  function show(slice) {
    byId("cell").hidden = !slice;
    if (!slice) return;
    byId("cell-name").textContent = slice.name;
    const score = slice.at.score == null ? setup.operating : `score ${slice.at.score}`;
    byId("cell-thresholds").textContent = `At ${setup.similarity} ${slice.at.iou ?? setup.primary_iou} and ${score}`;
    fill(byId("cell-counts"), countLinks(slice));
    fill(
      byId("cell-curve-title"),
      term("curve", "Precision and recall"),
      `, at ${setup.similarity} ${slice.at.iou ?? setup.primary_iou}`,
    );
    const asked = source.ask("details", slice.key);
    showIn(byId("cell-figures"), async () => figures(slice, (await asked.catch(() => null))?.ap));
    showIn(byId("cell-compared"), async () => changes(slice, (await asked).changes));
    showIn(byId("cell-more"), async () => {
      const answer = await asked;
      const hasTrend = answer.trend.filter(([, ap]) => ap != null).length > 1;
      return [
        errors(slice, answer.errors),
        hasTrend && el("div", { id: "cell-trend" }, el("h4", {}, "Over the nights"), trendChart(answer.trend)),
      ];
    });
    showSlowParts(slice);
  }

  const showSlowParts = debounced(setup.live ? 80 : 0, async (slice) => {
    byId("cell-curve").setAttribute("aria-busy", "true");
    await showStrip(byId("cell-pictures"), pictured(slice)); // first, since a curve over all classes can take seconds
    if (byId("cell-name").textContent === slice.name) showIn(byId("cell-curve"), () => curve(slice));
  });

  return { show };
})();
