// How well the scores of one class and size say how often it is right.

const scores = (() => {
  function binTable(bins) {
    const line = (bin) => [
      bin.name,
      countLink(bin.predictions, { ...picked(bin, ["class_name", "size", "score", "below"]), outcome: "predicted" }),
      fixed(bin.mean_score, 2),
      fixed(bin.precision, 2),
    ];
    const header = ["Score", "Predictions", "Mean score", "Share correct"];
    return dataTable({ id: "bins", class: "compact" }, header, bins.map(line));
  }

  async function reliability(state) {
    const classes = new Map((await source.ask("calibration")).classes);
    const className = state.class_name ?? "all";
    const size = state.size ?? "all";
    const own = classes.get(className) ?? [];
    setOptions(byId("scores-class"), [...classes.keys()], className);
    setOptions(byId("scores-size"), [...new Set(own.map((bin) => bin.size))], size);
    const bins = own.filter((bin) => bin.size === size);
    if (!bins.length) return el("p", { class: "quiet" }, "There are no such predictions.");
    const points = bins.map((bin) => [
      bin.mean_score,
      bin.precision,
      `${counted(bin.predictions, "prediction")}, of which ${fixed(bin.precision, 2)} correct`,
    ]);
    const series = [
      {
        name: "a score that is a probability",
        look: "baseline",
        points: [
          [0, 0],
          [1, 1],
        ],
      },
      { name: "this model", look: "candidate dotted", points },
    ];
    return [
      lineChart({
        label: "Reliability",
        series,
        x: { ...SHARE_AXIS, title: "mean score" },
        y: { ...SHARE_AXIS, title: "share correct" },
        height: 220,
      }),
      el("p", {}, term("calibration", "Calibration error"), ` ${fixed(bins[0].calibration_error)}`),
      binTable(bins),
    ];
  }

  if (!byId("reliability")) return { show() {} }; // the scores lie outside 0..1
  bind(byId("scores-class"), "class_name");
  bind(byId("scores-size"), "size");
  return { show: (state) => showIn(byId("reliability"), () => reliability(state)) };
})();
