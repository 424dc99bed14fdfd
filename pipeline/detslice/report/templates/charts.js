// The report's charts. Names from the user's files only ever appear as data values, never in expressions.
const charts = (() => {
  const BLUE = "#0072b2", ORANGE = "#e69f00";
  const views = new Map();
  let queue = Promise.resolve();
  const share = (field, title) => ({ field, title, type: "quantitative", scale: { domain: [0, 1] }, axis: { tickCount: 5 } });

  // One drawing at a time, and only the newest wish for each chart, so that dragging the slider stays smooth.
  const wishes = new Map();
  function draw(id, title, values, spec) {
    wishes.set(id, {
      title: { text: title, anchor: "start", fontSize: 13 }, data: { values }, width: "container", height: 180,
      config: { font: "system-ui, sans-serif", view: { stroke: null }, axis: { labelFontSize: 11, titleFontWeight: "normal", titleFontSize: 12, gridColor: "#eee" } },
      ...spec,
    });
    queue = queue.then(() => new Promise(requestAnimationFrame)).then(async () => {
      const wish = wishes.get(id);
      if (!wishes.delete(id)) return;
      views.get(id)?.finalize();
      views.set(id, await vegaEmbed(document.getElementById(id), wish, { actions: false, renderer: "svg" }));
    });
  }

  return {
    curve(points) {
      const tooltip = ["score", "recall", "precision"].map((field) => ({ field, format: ".3~f" }));
      draw("cell-curve", "Precision and recall at each score threshold", points, {
        encoding: { x: share("recall", "recall"), y: share("precision", "precision"), tooltip },
        layer: [
          { mark: { type: "line", point: { color: BLUE, size: 14 }, color: BLUE }, encoding: { order: { field: "score" } } },
          { transform: [{ filter: "datum.chosen" }], mark: { type: "point", filled: true, size: 130, color: ORANGE, opacity: 1 } },
        ],
      });
    },
    errors(rows) {
      draw("cell-errors", "Errors: AP that fixing each would gain", rows, {
        encoding: {
          y: { field: "label", sort: null, title: null },
          x: { field: "gain", type: "quantitative", title: "AP gained, at the primary IoU", axis: { tickCount: 4 } },
          tooltip: [{ field: "kind" }, { field: "falsePositives", title: "false positives" }, { field: "missed", title: "targets missed" }, { field: "gain", format: ".3f" }],
        },
        mark: { type: "bar", color: BLUE },
      });
    },
    trend(nights) {
      draw("cell-trend", "AP over the nights", nights, {
        mark: { type: "line", point: { color: BLUE }, color: BLUE },
        encoding: {
          x: { field: "night", type: "ordinal", title: "night", axis: { labelAngle: 0, labelOverlap: true, labelExpr: "slice(datum.label, 5)" } },
          y: share("ap", "AP"),
          tooltip: [{ field: "night", type: "ordinal" }, { field: "ap", format: ".3f" }],
        },
      });
    },
    reliability(bins) {
      const size = { field: "size", sort: null, title: "size", legend: { orient: "bottom" } };
      const axes = { x: share("score", "mean score"), y: share("precision", "share that is correct") };
      draw("reliability", "On the diagonal, a score is a probability", bins, {
        height: 230,
        layer: [
          { data: { values: [0, 1].map((end) => ({ score: end, precision: end })) }, mark: { type: "line", color: "#bbb", strokeWidth: 1 }, encoding: axes },
          {
            mark: { type: "line", strokeWidth: 1.5, point: true },
            encoding: {
              ...axes,
              color: { ...size, scale: { range: ["#1b1f24", BLUE, ORANGE, "#cc79a7", "#009e73"] } },
              tooltip: [{ field: "size" }, { field: "predictions" }, { field: "precision" }],
            },
          },
        ],
      });
    },
  };
})();
