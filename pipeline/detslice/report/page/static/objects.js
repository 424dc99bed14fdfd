// All objects of a selection, a page at a time, with filters, sorting and export.

const objectsView = (() => {
  const SORTS = [
    ["", "worst first"],
    ["-score", "highest score"],
    ["score", "lowest score"],
    ["-area", "largest"],
    ["area", "smallest"],
    ["-iou", `highest ${setup.similarity}`],
    ["iou", `lowest ${setup.similarity}`],
    ["image", "image"],
  ];
  const CONDITIONS = [...new Set(setup.outcomes.flatMap((each) => each.conditions))];
  const WAY_TO_MORE = setup.evaluation ? "`detslice view` shows them all, and this saves them:" : "This shows them:";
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
    const valuesOf = (name) => [...new Set(["all", ...patterns.map(({ key }) => key[name])])];
    const outcomes = setup.outcomes.filter((each) => setup.is_compared || !each.needs_baseline);
    // An attribute and its value are one choice. A finding's is not among the slices.
    const attributes = [...patterns.map(({ key }) => key), selection].filter(
      ({ attribute }) => attribute && attribute !== "all",
    );
    const asChoice = ({ attribute = "all", value = "all" }) => JSON.stringify({ attribute, value });
    const choices = {
      outcome: outcomes.map(({ outcome, name }) => [outcome, name]),
      class_name: classes,
      size: valuesOf("size"),
      occlusion: valuesOf("occlusion"),
      attribute: [
        [asChoice({}), "all"],
        ...new Map(attributes.map((key) => [asChoice(key), `${key.attribute}: ${key.value}`])),
      ],
      iou: setup.ious,
      score: [["", "operating"], "any", ...setup.scores],
      error: [["", "any"], ...(setup.errors[table] ?? [])],
      cause: [["", "any"], ...Object.entries(setup.causes)],
      sort: SORTS,
    };
    const usual = { class_name: "all", size: "all", occlusion: "all", iou: setup.primary_iou };
    const chosen = { ...usual, ...selection, attribute: asChoice(selection) };
    for (const [name, options] of Object.entries(choices)) setOptions(control(name), options, chosen[name] ?? "");
    setText(control("file"), selection.file);
    control("pair").checked = isPaired;
    control("pair").parentElement.hidden = !setup.is_compared;
    for (const name of ["iou", "score", "error", "cause"]) {
      control(name).parentElement.hidden = !conditions.includes(name);
    }
    for (const name of ["size", "occlusion", "attribute"]) {
      const narrows =
        !lacking(table).includes(name) && valuesOf(name).some((value) => !["all", "unknown"].includes(value));
      control(name).parentElement.hidden = !narrows && !selection[name];
    }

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
      selection.labelled && chip(`labelled ${selection.labelled}`, "labelled"),
      selection.below && chip(`score below ${selection.below}`, "below"),
    );
  }

  const pageCount = (total) => Math.ceil(total / setup.page_size);

  /** The link that was pressed is about to go, so the list takes the focus. */
  function toTheTop() {
    control("list").focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  function pager(page, total) {
    const pages = pageCount(total);
    if (pages < 2) return null;
    function to(number, words) {
      if (number < 1 || number > pages || number === page) {
        return el("span", { class: "button", "aria-disabled": "true" }, words);
      }
      const href = address.link({ ...address.state, ...NO_CASE, page: number > 1 && number });
      return el("a", { class: "button", href, onclick: toTheTop }, words);
    }
    const position = el("span", {}, `Page ${grouped(page)} of ${grouped(pages)}`);
    const parts = [to(1, "First"), to(page - 1, "Previous"), position, to(page + 1, "Next"), to(pages, "Last")];
    return el("nav", { class: "pager", "aria-label": "Pages" }, parts);
  }

  /** For the lightbox at the end of a page: the nearest picture of that other page. */
  async function turned(selection, page, isPaired, by) {
    if (page < 1) return null;
    const { pictures } = await source.ask("objects", { ...selection, page, pair: isPaired });
    return pictures.length ? { picture: pictures.at(by > 0 ? 0 : -1), changes: { page: page > 1 && page } } : null;
  }

  async function showList(selection, page, isPaired, isLatest) {
    const answer = await source.ask("objects", { ...selection, page, pair: isPaired });
    if (!isLatest()) return null;
    if (page > 1 && page > pageCount(answer.total)) {
      address.change({ page: pageCount(answer.total) || null }, { replace: true });
    }
    const run = { pictures: answer.pictures };
    if (setup.live) {
      Object.assign(run, {
        before: (page - 1) * setup.page_size,
        total: answer.total,
        turn: (by) => turned(selection, page + by, isPaired, by),
      });
    }
    lightbox.browse(run);
    const held = `This file holds the first ${answer.pictures.length} of ${grouped(answer.total)}, one per image.`;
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
      tiles(run, isPaired),
      setup.live && pager(page, answer.total),
      isCut && el("div", { class: "notice" }, commandNotice(`${held} ${WAY_TO_MORE}`, selection)),
    ];
  }

  function show(state) {
    const selection = selectionIn(state);
    const page = Math.max(parseInt(state.page) || 1, 1);
    const isPaired = state.pair ? state.pair === "true" : Boolean(needsBaseline(selection));
    const wanted = asQuery({ ...selection, page, isPaired });
    if (wanted === shown) return;
    shown = wanted;
    showControls(selection, isPaired).catch(() => {}); // the list shows the same error
    showIn(
      control("list"),
      (isLatest) => showList(selection, page, isPaired, isLatest),
      () => commandNotice(`This file has no pictures of this selection. ${WAY_TO_MORE}`, selection),
    );
  }

  function download(format) {
    byId("export").open = false;
    showIn(control("status"), async () => {
      const response = await source.exported(selectionIn(address.state), format);
      const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
      const href = URL.createObjectURL(await response.blob());
      el("a", { href, download: decodeURIComponent(name) }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      return null;
    });
  }

  bind(control("outcome"), "outcome", withOutcome);
  bind(control("iou"), "iou", (iou) => ({ ...cleared(["page", "error", "cause", "labelled"]), iou }));
  for (const name of ["error", "cause"]) {
    bind(control(name), name, (value) => ({ [name]: value, page: null, iou: null }));
  }
  for (const name of ["class_name", "size", "occlusion", "score", "sort", "file"]) {
    bind(control(name), name, (value) => ({ [name]: value, page: null }));
  }
  bind(control("attribute"), "attribute", (choice) => ({ ...JSON.parse(choice), page: null }));
  bind(control("pair"), "pair", () => ({ pair: String(control("pair").checked) }));
  for (const button of document.querySelectorAll("[data-format]")) {
    button.addEventListener("click", () => download(button.dataset.format));
  }
  return { show, leave: () => (shown = null) };
})();
