// What each cell of the heat map says. `list` is the answer `slices`, and `wish` is what the address asks for.

// Each figure's words, its term, the metric of a comparison that is about the same thing, and any IoU of its own.
const FIGURES = {
  recall: { words: "Recall", term: "recall_at_score", compared: "recall_at_score" },
  precision: { words: "Precision", term: "precision" },
  f1: { words: "F1", term: "f1" },
  ap: { words: "AP", term: "ap", compared: "ap", iou: "0.5 to 0.95" },
  ap50: { words: "AP50", term: "ap50", iou: "0.5" },
  ap75: { words: "AP75", term: "ap75", iou: "0.75" },
};
const FULL_CHANGE = 0.25; // which gets the strongest colour

const isBeyondNoise = (verdict) => ["regressed", "improved"].includes(verdict);

/** The answer `slices`, with ways to look a slice up. A `label` is a position in its classes, where 0 is all. */
function indexedSlices(answer) {
  const { classes, patterns, slices } = answer;
  const place = (label, pattern) => label * patterns.length + pattern;
  const numbers = new Map(slices.label.map((label, slice) => [place(label, slices.pattern[slice]), slice]));
  const patternNumbers = new Map(patterns.map(({ key }, number) => [asQuery(key), number]));
  const at = (label, pattern) => numbers.get(place(label, pattern));
  const classOf = (slice) => classes[slices.label[slice]];
  const patternOf = (slice) => patterns[slices.pattern[slice]];
  return {
    ...answer,
    at,
    everything: patternNumbers.get(""),
    hasOcclusion: patterns.some(({ key }) => !["all", "unknown"].includes(key.occlusion)),
    find(state) {
      const pattern = patternNumbers.get(asQuery(picked(state, SLICE_KEY.slice(1))));
      return at(classes.indexOf(state.class_name ?? "all"), pattern);
    },
    keyOf: (slice) => ({ class_name: classOf(slice), ...patternOf(slice).key }),
    enclosureOf: (slice) => ({ class_name: classOf(slice), ...patternOf(slice).enclosure }),
    nameOf(slice) {
      const parts = [slices.label[slice] > 0 && classOf(slice), patternOf(slice).name];
      return parts.filter(Boolean).join(", ") || "all objects";
    },
  };
}

/** A cell's words and colour. Its `badness` orders the cells, and is null where there is no figure. */
function readCell(list, wish, counts, slice) {
  return wish.change ? changeCell(list, wish.change, slice) : valueCell(list, wish, counts, slice);
}

function changeCell(list, metric, slice) {
  const { delta, baseline, candidate, verdict } = rowOf(list.changes[metric], slice);
  if (delta == null) return { text: "·", note: "", words: "not tested by itself", badness: null };
  const isCount = metric === "false_positives"; // of which more is worse, and which has no fixed scale
  const badness = isCount ? delta : -delta;
  const full = isCount ? Math.max(baseline, candidate) || 1 : FULL_CHANGE;
  const size = Math.min(Math.abs(delta) / full, 1);
  return {
    text: signed(delta, isCount && Math.abs(delta) < 0.1 ? 3 : 2),
    note: isBeyondNoise(verdict) ? setup.verdicts[verdict] : grouped(list.slices.targets[slice]),
    words: `${setup.metrics[metric]} ${fixed(baseline)}, now ${fixed(candidate)}: ${setup.verdicts[verdict]}`,
    tone: badness > 0 ? "bad" : "good",
    strength: isBeyondNoise(verdict) ? 0.35 + 0.65 * size : 0.25 * size,
    badness,
    verdict,
  };
}

function valueCell(list, { metric, at }, counts, slice) {
  const value = (counts[metric] ?? list.slices[metric])[slice];
  const change = rowOf(list.changes[FIGURES[metric].compared] ?? {}, slice);
  // On other labels or at other thresholds, the verdict is about another figure than this one.
  const isTheSame = asQuery(at) === "" && Math.abs(change.candidate - value) < 0.001;
  const verdict = isTheSame ? change.verdict : null;
  return {
    text: fixed(value, 2),
    note: isBeyondNoise(verdict) ? `was ${fixed(change.baseline, 2)}` : grouped(list.slices.targets[slice]),
    words: `${FIGURES[metric].words} ${fixed(value)}`,
    tone: "bad",
    strength: value == null ? 0 : 0.85 * (1 - value) ** 1.3,
    badness: value == null ? null : -value,
    verdict,
  };
}

/** Answers hold a list for each column. */
function rowOf(columns, position) {
  return Object.fromEntries(Object.entries(columns).map(([name, values]) => [name, values[position]]));
}
