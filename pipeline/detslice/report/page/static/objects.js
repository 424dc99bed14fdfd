// All objects of a selection, a page at a time, with filters, sorting and export.

const objectsView = (() => {
  const SORTS = [
    ["", "worst first"],
    ["-score", "highest score"],
    ["score", "lowest score"],
    ["-area", "largest"],
    ["area", "smallest"],
    ["-iou", "highest IoU"],
    ["iou", "lowest IoU"],
    ["image", "image"],
  ];
  const FALSE_TYPES = ["classification", "localization", "both", "duplicate", "background"];
  const MISSED_TYPES = ["classification", "localization", "missed"];
  const CONDITIONS = ["iou", "score", "below", "error", "cause", "labelled"];
  const control = (name) => byId(`objects-${name}`);
  const kindOf = (outcome) => setup.outcomes.find((each) => each.outcome === outcome) ?? setup.outcomes[0];
  const selectionIn = (state) => ({ outcome: "missed", ...picked(state, SELECTION) });
  const cleared = (names) => Object.fromEntries(names.map((name) => [name, null]));
  let shown = null;

  /** What a table's rows cannot be sliced by. */
  const lacking = (table) => ({ predictions: ["occlusion"], label_mistakes: SLICE_KEY.slice(1) })[table] ?? [];

  function withOutcome(outcome) {
    const { conditions, table } = kindOf(outcome);
    const dropped = CONDITIONS.filter((name) => !conditions.includes(name) || name === "error");
    return { ...cleared([...dropped, ...lacking(table), "page", "pair"]), outcome };
  }

  async function showControls(selection, isPaired) {
    const { classes, patterns } = await source.ask("slices");
    const { conditions, table } = kindOf(selection.outcome);
    const valuesOf = (name) =>
      [...new Set(["all", ...patterns.map(({ key }) => key[name])])].map((value) => [value, value]);
    const outcomes = setup.outcomes.filter((each) => setup.is_compared || !each.needs_baseline);
    const types = selection.outcome === "missed" ? MISSED_TYPES : FALSE_TYPES;

    setOptions(
      control("outcome"),
      outcomes.map(({ outcome, name }) => [outcome, name]),
      selection.outcome,
    );
    setOptions(
      control("class_name"),
      classes.map((name) => [name, name]),
      selection.class_name ?? "all",
    );
    for (const name of ["size", "occlusion"]) setOptions(control(name), valuesOf(name), selection[name] ?? "all");
    setOptions(
      control("iou"),
      setup.ious.map((iou) => [iou, iou]),
      selection.iou ?? setup.primary_iou,
    );
    setOptions(
      control("score"),
      [["", "operating"], ["any", "any"], ...setup.scores.map((score) => [score, score])],
      selection.score ?? "",
    );
    setOptions(control("error"), [["", "any"], ...types.map((type) => [type, type])], selection.error ?? "");
    setOptions(control("cause"), [["", "any"], ...Object.entries(setup.causes)], selection.cause ?? "");
    setOptions(control("sort"), SORTS, selection.sort ?? "");
    setText(control("file"), selection.file);
    control("pair").checked = isPaired;
    control("pair").parentElement.hidden = !setup.is_compared;
    for (const name of ["iou", "score", "error", "cause"])
      control(name).parentElement.hidden = !conditions.includes(name);
    for (const name of ["size", "occlusion"])
      control(name).parentElement.hidden = lacking(table).includes(name) && !selection[name];

    const chip = (words, ...names) =>
      el(
        "a",
        {
          class: "chip",
          href: address.link({ ...address.state, ...cleared([...names, "page"]) }),
          title: "Remove this filter",
        },
        words,
        " ×",
      );
    fill(
      control("chips"),
      selection.attribute && chip(`${selection.attribute}: ${selection.value}`, "attribute", "value"),
      selection.labelled && chip(`labelled ${selection.labelled}`, "labelled"),
      selection.below && chip(`score below ${selection.below}`, "below"),
    );
  }

  function pager(page, total) {
    const pages = Math.ceil(total / setup.page_size);
    const to = (number, words) =>
      number >= 1 && number <= pages && number !== page
        ? el(
            "a",
            {
              class: "button",
              href: address.link({ ...address.state, ...caseOf({}), cut: null, page: number > 1 && number }),
              onclick: () => scrollTo(0, 0),
            },
            words,
          )
        : el("span", { class: "button", "aria-disabled": "true" }, words);
    return (
      (pages > 1 || page > 1) &&
      el(
        "nav",
        { class: "pager", "aria-label": "Pages" },
        to(1, "First"),
        to(page - 1, "Previous"),
        el("span", {}, `Page ${grouped(page)} of ${grouped(pages)}`),
        to(page + 1, "Next"),
        to(pages, "Last"),
      )
    );
  }

  async function showList(selection, page, isPaired, isLatest) {
    const answer = await source.ask("objects", { ...selection, page, pair: isPaired });
    if (!isLatest()) return null;
    browsed = answer.pictures;
    lightbox.showPosition();
    const isCut = !setup.live && answer.total > answer.pictures.length;
    return [
      el(
        "h2",
        { id: "objects-title" },
        answer.title,
        " ",
        el("span", { class: "count", id: "objects-total" }, grouped(answer.total)),
      ),
      el("p", { class: "quiet" }, answer.about),
      answer.total === 0 && el("div", { class: "notice" }, "There are none."),
      tiles(answer, isPaired),
      setup.live && pager(page, answer.total),
      isCut &&
        el(
          "div",
          { class: "notice" },
          commandNotice(
            `This file holds the first ${answer.pictures.length} of ${grouped(answer.total)}, one per image. \`detslice view\` shows them all, and this saves more:`,
            selection,
          ),
        ),
    ];
  }

  function show(state) {
    const selection = selectionIn(state),
      page = Math.max(parseInt(state.page) || 1, 1);
    const isPaired = state.pair ? state.pair === "true" : Boolean(needsBaseline(selection));
    const wanted = asQuery({ ...selection, page, isPaired });
    if (wanted === shown) return;
    shown = wanted;
    showControls(selection, isPaired).catch(() => {}); // the list shows the same error
    showIn(
      control("list"),
      (isLatest) => showList(selection, page, isPaired, isLatest),
      () =>
        commandNotice(
          "This file has no pictures of this selection. `detslice view` shows them all, and this saves some:",
          selection,
        ),
    );
  }

  function download(format) {
    byId("export").open = false;
    showIn(control("status"), async () => {
      const response = await source.exported(selectionIn(address.state), format);
      const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
      const href = URL.createObjectURL(await response.blob());
      el("a", { href, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      return null;
    });
  }

  bind(control("outcome"), "outcome", withOutcome);
  bind(control("iou"), "iou", (iou) => ({ ...cleared(["page", "error", "cause", "labelled"]), iou }));
  for (const name of ["error", "cause"])
    bind(control(name), name, (value) => ({ [name]: value, page: null, iou: null }));
  for (const name of ["class_name", "size", "occlusion", "score", "sort", "file"])
    bind(control(name), name, (value) => ({ [name]: value, page: null }));
  bind(control("pair"), "pair", () => ({ pair: String(control("pair").checked) }));
  for (const button of document.querySelectorAll("[data-format]"))
    button.addEventListener("click", () => download(button.dataset.format));
  return { show, leave: () => (shown = null) };
})();
