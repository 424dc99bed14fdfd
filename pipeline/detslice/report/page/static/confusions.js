// The confusion matrix, with the background, and the list of confused pairs.

const confusions = (() => {
  const MOST_CLASSES = 20;
  const MOST_PAIRS = 100;
  const matrix = byId("matrix");
  let shown = null;

  const ofPair = (pair) => ({ outcome: "false", class_name: pair.predicted_as, labelled: pair.class_name });

  /** Those that match, and those that they are most confused with. */
  function chosenClasses({ classes, pairs }, matches) {
    if (classes.length <= MOST_CLASSES && classes.every(({ class_name }) => matches(class_name))) return classes;
    const ofPairs = pairs.filter((pair) => pair.confident && (matches(pair.class_name) || matches(pair.predicted_as)));
    const largest = classes.filter(({ class_name }) => matches(class_name)).sort((a, b) => b.targets - a.targets);
    const leading = largest.length < MOST_CLASSES ? largest : [];
    const names = [
      ...leading.map((each) => each.class_name),
      ...ofPairs.flatMap((pair) => [pair.class_name, pair.predicted_as]),
      ...largest.map((each) => each.class_name),
    ];
    const byName = new Map(classes.map((each) => [each.class_name, each]));
    return [...new Set(names)]
      .slice(0, MOST_CLASSES)
      .map((name) => byName.get(name))
      .filter(Boolean);
  }

  function drawMatrix(answer, chosen) {
    const pairs = new Map(answer.pairs.map((pair) => [JSON.stringify([pair.class_name, pair.predicted_as]), pair]));
    const cell = (count, whole, tone, words, href) =>
      el(
        "td",
        {},
        count
          ? el(
              "a",
              {
                class: `cell ${tone}`,
                href,
                title: words,
                "aria-label": `${words}: ${grouped(count)}`,
                style: `--strength: ${Math.sqrt(Math.min(count / (whole || 1), 1))}`,
              },
              grouped(count),
            )
          : el("span", { class: "cell empty" }),
      );
    const inner = (labelled, { class_name }) => {
      if (labelled.class_name === class_name) {
        return cell(
          labelled.tp,
          labelled.targets,
          "good",
          `${class_name} found`,
          objectsLink({ outcome: "found", class_name }),
        );
      }
      const pair = pairs.get(JSON.stringify([labelled.class_name, class_name]));
      return cell(
        pair?.confident,
        labelled.targets,
        "false",
        `${labelled.class_name} predicted as ${class_name}`,
        pair && objectsLink(ofPair(pair)),
      );
    };
    const heading = (scope, name) => el("th", { scope, title: name }, el("span", {}, name));
    fill(
      matrix,
      el(
        "thead",
        {},
        el(
          "tr",
          {},
          el("th", { scope: "col", class: "corner" }, "labelled ↓ predicted →"),
          chosen.map((each) => heading("col", each.class_name)),
          heading("col", "background"),
        ),
      ),
      el(
        "tbody",
        {},
        chosen.map((labelled) =>
          el(
            "tr",
            {},
            heading("row", labelled.class_name),
            chosen.map((predicted) => inner(labelled, predicted)),
            cell(
              labelled.fn,
              labelled.targets,
              "bad",
              `${labelled.class_name} missed`,
              objectsLink({ outcome: "missed", class_name: labelled.class_name }),
            ),
          ),
        ),
        el(
          "tr",
          {},
          heading("row", "background"),
          chosen.map(({ class_name, other_false: count, tp }) =>
            cell(
              count,
              count + tp,
              "false",
              `background predicted as ${class_name}`,
              objectsLink({ outcome: "false", class_name, error: answer.other_errors }),
            ),
          ),
          el("td"),
        ),
      ),
    );
    setTabStop(matrix, "a");
    const hint = "Name a class to see those that it is confused with.";
    const isCut = chosen.length < answer.classes.length;
    byId("matrix-cut").textContent = isCut
      ? `These are ${chosen.length} of ${counted(answer.classes.length, "class")}, the most confused. ${hint}`
      : "";
  }

  function pairTable(answer, matches, isFiltered) {
    const pairs = answer.pairs.filter((pair) => matches(pair.class_name) || matches(pair.predicted_as));
    if (!pairs.length) return el("p", { class: "quiet" }, "There are none.");
    const hasBaseline = "before" in pairs[0];
    const header = [
      "Labelled",
      "Predicted",
      "At the operating score",
      ...(hasBaseline ? ["The baseline's"] : []),
      "At any score",
    ];
    const line = (pair) => [
      pair.class_name,
      pair.predicted_as,
      countLink(pair.confident, ofPair(pair)),
      ...(hasBaseline ? [grouped(pair.before)] : []),
      countLink(pair.count, { ...ofPair(pair), score: "any" }),
    ];
    const listed = Math.min(pairs.length, MOST_PAIRS);
    const isCut = listed < pairs.length || answer.pairs.length < answer.all_pairs;
    const table = dataTable({ id: "pairs", class: "sortable" }, header, pairs.slice(0, MOST_PAIRS).map(line), 2);
    arrangeTable(table, address.state);
    return [
      el("div", { class: "scroll tall" }, table),
      isCut &&
        el(
          "p",
          { class: "quiet" },
          `These are the first ${listed}${isFiltered ? " that match," : ""} of ${counted(answer.all_pairs, "pair")}.`,
        ),
    ];
  }

  function show(state) {
    const part = (state.filter ?? "").trim().toLowerCase();
    setText(byId("matrix-filter"), state.filter);
    if (shown === part) return;
    shown = part;
    const matches = (name) => name.toLowerCase().includes(part);
    showIn(byId("pair-list"), async (isLatest) => {
      const answer = await source.ask("confusions");
      if (isLatest()) drawMatrix(answer, chosenClasses(answer, matches));
      return pairTable(answer, matches, part !== "");
    });
  }

  bind(byId("matrix-filter"), "filter");
  withArrowKeys(matrix, "a");
  return { show };
})();
