// A line chart as SVG, which takes its colours from the style sheet.

const SHARE_AXIS = { domain: [0, 1], ticks: [0, 0.25, 0.5, 0.75, 1], format: String };

/**
 * Each of `series` has `points` as [x, y, words], a CSS class as its `look`, and perhaps a `name` for the legend.
 * An axis has a `domain`, `ticks`, their `format`, and a `title`.
 */
function lineChart({ label, series, x, y, height = 190 }) {
  const width = 400;
  const plot = { left: 46, right: width - 18, top: 10, bottom: height - (x.title ? 36 : 22) };
  const scale =
    ([low, high], from, to) =>
    (value) =>
      from + (high > low ? (value - low) / (high - low) : 0.5) * (to - from);
  const across = scale(x.domain, plot.left, plot.right);
  const up = scale(y.domain, plot.bottom, plot.top);

  const axes = svg(
    "g",
    { class: "axes" },
    y.ticks.map((tick) => [
      svg("line", { x1: plot.left, x2: plot.right, y1: up(tick), y2: up(tick) }),
      svg("text", { x: plot.left - 6, y: up(tick) + 4, "text-anchor": "end" }, y.format(tick)),
    ]),
    x.ticks.map((tick) =>
      svg("text", { x: across(tick), y: plot.bottom + 16, "text-anchor": "middle" }, x.format(tick)),
    ),
    x.title && svg("text", { x: (plot.left + plot.right) / 2, y: height - 3, "text-anchor": "middle" }, x.title),
    svg(
      "text",
      { transform: `translate(10 ${(plot.top + plot.bottom) / 2}) rotate(-90)`, "text-anchor": "middle" },
      y.title,
    ),
  );
  const lines = series.map(({ points, look }) =>
    svg(
      "g",
      { class: `series ${look}` },
      svg("polyline", { points: points.map(([a, b]) => `${across(a)},${up(b)}`).join(" ") }),
      points.map(
        ([a, b, words]) => words && svg("circle", { cx: across(a), cy: up(b), r: 3.5 }, svg("title", {}, words)),
      ),
    ),
  );
  const legend = series
    .filter(({ name }) => name)
    .map(({ name, look }) => el("span", { class: `swatch ${look}` }, name));
  return [
    svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label }, axes, lines),
    legend.length > 0 && el("p", { class: "legend" }, legend),
  ];
}

/** `nights` are pairs of a date and an AP. */
function trendChart(nights) {
  const points = nights
    .filter(([, ap]) => ap != null)
    .map(([date, ap]) => [Date.parse(date), ap, `${date}: AP ${fixed(ap)}`]);
  const values = points.map(([, ap]) => ap);
  const low = Math.max(0, Math.floor(10 * Math.min(...values) - 0.2) / 10);
  const high = Math.min(1, Math.ceil(10 * Math.max(...values) + 0.2) / 10);
  const times = points.map(([time]) => time);
  return lineChart({
    label: "AP over the nights",
    series: [{ points, look: "candidate dotted" }],
    x: {
      domain: [times[0], times.at(-1)],
      ticks: [times[0], times.at(-1)],
      format: (time) => new Date(time).toISOString().slice(5, 10),
    },
    y: { domain: [low, high], ticks: [low, (low + high) / 2, high], format: (value) => fixed(value, 2), title: "AP" },
    height: 120,
  });
}
