// Pictures: boxes over an image's pixels. How each box looks is decided in report/pictures.py.

const SIDES = { baseline: "Baseline", candidate: "Candidate" };
const CROP_SIDE = 320;

/** Those of the outlines that show at the threshold, each with its `tone` and `label`. Null is the operating score. */
function outlinesAt(outlines, threshold) {
  return outlines.flatMap(([corners, isTarget, isOwn, score, operating, kept, cut, trace]) => {
    const look = score != null && score >= (threshold ?? operating) ? kept : cut;
    return look ? [{ corners, isTarget, isOwn, trace, tone: look[0], label: look[1] }] : [];
  });
}

const placeOf = ([left, top, right, bottom]) => ({ x: left, y: top, width: right - left, height: bottom - top });
const viewBox = (corners) => Object.values(placeOf(corners)).join(" ");

function outlineShape({ corners, isTarget, isOwn, trace, tone, label }) {
  const classes = `outline ${tone} ${isTarget ? "target" : "prediction"}${isOwn ? " own" : ""}`;
  const title = svg("title", {}, label);
  if (!trace) return svg("rect", { ...placeOf(corners), class: classes }, title);
  const paths = Object.entries({ rings: "Z", links: "", dots: "h0" }).map(([kind, ending], position) => {
    const lines = trace[position].map((line) => `M${line}${ending}`);
    return lines.length > 0 && svg("path", { d: lines.join(""), class: kind });
  });
  return svg("g", { class: classes }, title, paths);
}

/** The image's frame, and on it the pixels of `part`, which is in shares of the image. */
function backdrop(picture, part, side) {
  const [width, height] = picture.size;
  const href = source.pixels(picture, part, side);
  const place = href && placeOf(part.map((share, n) => share * (n % 2 ? height : width)));
  return [
    svg("rect", { width, height, class: "frame" }),
    href && svg("image", { ...place, href, preserveAspectRatio: "none", onerror: (event) => event.target.remove() }),
  ];
}

/** What the address says of no picture, and of that one. */
const NO_CASE = Object.fromEntries(OPENED.map((name) => [name, null]));
const caseOf = (picture) => ({ ...NO_CASE, ...picked(picture, OPENED) });

/**
 * `run` is what the lightbox steps through from here: its `pictures`. If they are one page of many, it also has how
 * many come `before` them, the `total`, and a function to `turn` the page.
 */
function tile(picture, run, isPaired) {
  const sides = isPaired && picture.baseline ? Object.keys(SIDES) : ["candidate"];
  const panes = sides.map((side) => {
    const outlines = outlinesAt(picture[side], picture.cut);
    const own = outlines.filter((outline) => outline.isOwn);
    const tagged = sides.length > 1 || own.length > 1 ? own : []; // the caption names a box that is alone
    return el(
      "span",
      { class: "pane" },
      svg(
        "svg",
        { viewBox: viewBox(picture.view), "aria-hidden": "true" },
        backdrop(picture, picture.part, CROP_SIDE),
        outlines.map(outlineShape),
      ),
      sides.length > 1 && el("span", { class: "side" }, SIDES[side]),
      el(
        "span",
        { class: "tags" },
        tagged.map(({ tone, label }) => el("span", { class: `tag ${tone}` }, label)),
      ),
    );
  });
  const link = el(
    "a",
    { class: "tile", title: picture.file },
    el("span", { class: "panes" }, panes),
    el("span", { class: "caption" }, picture.caption),
    el("span", { class: "file" }, picture.file),
  );
  // The rest of the address may change while the tile is shown.
  const aim = () => link.setAttribute("href", address.link({ ...address.state, ...caseOf(picture) }));
  for (const event of ["pointerenter", "focus", "click"]) link.addEventListener(event, aim);
  link.addEventListener("click", () => lightbox.browse(run));
  aim();
  return link;
}

function tiles(run, isPaired) {
  const hasPairs = isPaired && run.pictures.some((picture) => picture.baseline);
  const each = run.pictures.map((picture) => tile(picture, run, isPaired));
  return el("div", { class: hasPairs ? "tiles paired" : "tiles" }, each);
}

/** A selection's first few pictures, with the way to all of them. */
function showStrip(element, selection) {
  const make = async () => {
    const answer = await source.ask("objects", { ...selection, few: true, pair: needsBaseline(selection) });
    const all = setup.live
      ? `See all ${grouped(answer.total)}`
      : `${answer.pictures.length} of ${grouped(answer.total)}`;
    const more = answer.total
      ? el("a", { href: objectsLink(selection), class: "more" }, all)
      : el("span", { class: "quiet" }, "There are none.");
    return [
      el("p", { class: "strip-head" }, el("span", { title: answer.about }, answer.title), more),
      tiles({ pictures: answer.pictures }, needsBaseline(selection)),
    ];
  };
  return showIn(element, make, () => commandNotice("This file has no pictures of these. To save some:", selection));
}

// The overview's strips are filled as they come into view.
{
  const observer = new IntersectionObserver(
    (entries) => {
      for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
        observer.unobserve(target);
        showStrip(target, picked(Object.fromEntries(new URLSearchParams(target.dataset.strip.slice(1))), SELECTION));
      }
    },
    { rootMargin: "400px" },
  );
  for (const strip of document.querySelectorAll("[data-strip]")) observer.observe(strip);
}
