// One case on its whole image, with zoom, a score slider, and the baseline beside the candidate.

const lightbox = (() => {
  const WHOLE_SIDE = 4096;
  const ZOOM_STEP = 1.4;
  const MOST_ZOOM = 200;
  const LABEL_SIZE = 12;
  const MOST_LABELS = 150;
  const dialog = byId("lightbox");
  const stage = byId("stage");
  const slider = byId("cut");
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `${LABEL_SIZE}px system-ui, sans-serif`;

  let picture = null;
  let asked = null;
  let threshold = null;
  let run = { pictures: [] }; // as `tile` describes it
  let view = null; // the centre, and the least extent that must be in sight, in the image's pixels

  const whole = () => [0, 0, ...picture.size];

  function showCorners([left, top, right, bottom]) {
    view = { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
    redraw();
  }

  /** The corners that a pane shows, and how many of the image's pixels one of the screen's covers. */
  function sight(pane) {
    const { width, height } = pane.getBoundingClientRect();
    const unit = Math.max(view.width / (width || 1), view.height / (height || 1));
    const across = (width * unit) / 2;
    const down = (height * unit) / 2;
    return { unit, corners: [view.x - across, view.y - down, view.x + across, view.y + down] };
  }

  function labelShape({ corners: [left, top, , bottom], isTarget, tone, label }, { unit, corners: seen }) {
    const width = ruler.measureText(label).width + 8;
    const height = LABEL_SIZE + 5;
    const clamped = (value, low, high) => Math.max(low, Math.min(value, high));
    const x = clamped(left, seen[0], seen[2] - width * unit);
    const y = clamped(isTarget ? top - (height + 1) * unit : bottom + unit, seen[1], seen[3] - height * unit);
    return svg(
      "g",
      { class: `label ${tone}`, transform: `translate(${x} ${y}) scale(${unit})` },
      svg("rect", { width, height, rx: 2 }),
      svg("text", { x: 4, y: LABEL_SIZE, "font-size": LABEL_SIZE }, label),
    );
  }

  function redraw() {
    const labels = byId("labels").value;
    const isNamed = ({ isOwn, tone }) =>
      labels === "all" || (labels !== "none" && isOwn) || (labels === "errors" && ["missed", "false"].includes(tone));
    const isShown = ({ isTarget }) => byId(isTarget ? "show-targets" : "show-predictions").checked;
    for (const pane of stage.querySelectorAll("svg")) {
      const seen = sight(pane);
      const [left, top, right, bottom] = seen.corners;
      const isInSight = ({ corners }) =>
        corners[0] < right && corners[1] < bottom && corners[2] > left && corners[3] > top;
      const outlines = outlinesAt(picture[pane.dataset.side], threshold).filter(isShown).filter(isInSight);
      pane.setAttribute("viewBox", viewBox(seen.corners));
      fill(
        pane.lastChild,
        outlines.map(outlineShape),
        outlines
          .filter(isNamed)
          .slice(-MOST_LABELS)
          .map((each) => labelShape(each, seen)),
      );
    }
  }

  /** The point `at`, in the image's pixels, stays where it is. */
  function zoom(factor, at = view) {
    const longest = Math.max(...picture.size);
    const side = Math.max(view.width, view.height);
    const allowed = Math.min(Math.max(factor, side / (2 * longest)), (MOST_ZOOM * side) / longest);
    view = {
      x: at.x + (view.x - at.x) / allowed,
      y: at.y + (view.y - at.y) / allowed,
      width: view.width / allowed,
      height: view.height / allowed,
    };
    redraw();
  }

  function pan(across, down, pane = stage.querySelector("svg")) {
    const { unit } = sight(pane);
    view = { ...view, x: view.x + across * unit, y: view.y + down * unit };
    redraw();
  }

  function pane(side) {
    const pointAt = (event) =>
      new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());
    const drawing = svg(
      "svg",
      {
        "data-side": side,
        role: "img",
        "aria-label": `${SIDES[side]} on ${picture.file}`,
        onpointerdown: (event) => drawing.setPointerCapture(event.pointerId),
        onpointermove: (event) =>
          drawing.hasPointerCapture(event.pointerId) && pan(-event.movementX, -event.movementY, drawing),
        ondblclick: (event) => zoom(2, pointAt(event)),
      },
      backdrop(picture, setup.live ? [0, 0, 1, 1] : picture.part, WHOLE_SIDE),
      svg("g"),
    );
    drawing.addEventListener(
      "wheel",
      (event) => {
        event.preventDefault();
        zoom(Math.exp(-event.deltaY / 400), pointAt(event));
      },
      { passive: false },
    );
    const name = picture.baseline && el("span", { class: "side" }, `${SIDES[side]}: ${setup.titles[side]}`);
    return el("div", { class: "pane" }, drawing, name);
  }

  const position = () =>
    run.pictures.findIndex((each) => asQuery(picked(each, CASE)) === asQuery(picked(address.state, CASE)));

  /** The slider stays where it is. */
  async function step(by) {
    if (position() < 0) return;
    const beside = run.pictures[position() + by];
    const next = beside ? { picture: beside } : await run.turn?.(by);
    if (next) address.change({ ...caseOf(next.picture), ...next.changes, cut: address.state.cut }, { replace: true });
  }

  function showPosition() {
    const { pictures, before = 0, total = pictures.length } = run;
    const at = position();
    byId("lightbox-position").textContent =
      at < 0 ? "" : `${grouped(before + at + 1)} of ${run.turn ? "" : "these "}${grouped(total)}`;
    byId("earlier-case").disabled = at < 0 || before + at === 0;
    byId("later-case").disabled = at < 0 || before + at === total - 1;
    const own = picture ? outlinesAt(picture.candidate, null).filter((outline) => outline.isOwn) : [];
    byId("lightbox-title").textContent = pictures[at]?.caption ?? own.map(({ label }) => label).join("; ");
  }

  function browse(pictures) {
    run = pictures;
    showPosition();
  }

  async function load(parameters) {
    picture = null;
    byId("lightbox-file").textContent = "";
    await showIn(stage, async (isLatest) => {
      const answer = await source.ask("image", parameters);
      if (!isLatest()) return null;
      picture = answer;
      byId("lightbox-file").textContent = picture.file;
      return (picture.baseline ? Object.keys(SIDES) : ["candidate"]).map(pane);
    });
    if (picture) showCorners(setup.live ? whole() : picture.view);
  }

  async function show(state) {
    if (state.image == null) {
      asked = null;
      return dialog.close();
    }
    if (!dialog.open) dialog.showModal();
    threshold = Number.isFinite(Number(state.cut)) ? Number(state.cut) : null;
    setText(slider, threshold ?? setup.usual_score);
    const isOwnScore = setup.has_deployed || (state.as_compared && setup.has_moved_scores);
    byId("cut-value").value = threshold == null && isOwnScore ? "operating" : fixed(threshold ?? setup.usual_score, 2);
    byId("cut-reset").hidden = threshold == null;
    const parameters = picked(state, setup.live ? CASE : OPENED);
    if (asked !== asQuery(parameters)) {
      asked = asQuery(parameters);
      await load(parameters);
    } else if (picture) redraw();
    showPosition();
  }

  const close = () => address.change(NO_CASE, { replace: true });
  const actions = {
    "zoom-in": () => zoom(ZOOM_STEP),
    "zoom-out": () => zoom(1 / ZOOM_STEP),
    "zoom-whole": () => showCorners(whole()),
    "zoom-object": () => showCorners(picture.view),
  };
  const keys = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-whole", o: "zoom-object" };
  const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

  for (const [id, action] of Object.entries(actions)) byId(id).addEventListener("click", () => picture && action());
  for (const id of ["labels", "show-targets", "show-predictions"]) {
    byId(id).addEventListener("input", () => picture && redraw());
  }
  byId("earlier-case").addEventListener("click", () => step(-1));
  byId("later-case").addEventListener("click", () => step(1));
  byId("lightbox-close").addEventListener("click", close);
  byId("cut-reset").addEventListener("click", () => address.change({ cut: null }, { replace: true }));
  Object.assign(slider, {
    min: setup.score_scale[0],
    max: setup.score_scale[1],
    step: (setup.score_scale[1] - setup.score_scale[0]) / 100,
  });
  bind(slider, "cut");
  slider.addEventListener("pointerup", () => byId("lightbox-close").focus()); // so that the arrow keys step again
  dialog.addEventListener("cancel", close);
  addEventListener("keydown", (event) => {
    if (!dialog.open || event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = event.target.matches("select, [type=range]") ? null : arrows[event.key];
    if (arrow && event.shiftKey && picture) pan(60 * arrow[0], 60 * arrow[1]);
    else if (arrow) step(arrow[0]);
    else if (picture) actions[keys[event.key]]?.();
  });
  addEventListener("resize", () => picture && dialog.open && redraw());
  return { show, browse };
})();
