// Where answers come from: the viewer's server, or the report's own file. report/page/answers.py lists the questions.

const SELECTION = [...SLICE_KEY, "outcome", "iou", "score", "below", "error", "cause", "labelled", "file", "sort"];
const CASE = ["image", "target", "prediction", "doubt", "at_iou", "as_compared"];
const OPENED = [...CASE, "cut"]; // with the score from which its predictions are drawn

const needsBaseline = (selection) => setup.outcomes.find((each) => each.outcome === selection.outcome)?.needs_baseline;

/** The report does not hold that answer. */
class NotInThisFile extends Error {}

function liveSource() {
  const MOST_KEPT = 200;
  const answers = new Map();
  const url = (path, parameters) =>
    `${location.pathname}/${path}?${asQuery({ ...parameters, baseline: setup.live.baseline })}`;

  async function fetched(from) {
    const response = await fetch(from).catch(() => {
      throw new Error("The viewer does not answer. Is `detslice view` still running?");
    });
    if (!response.ok) throw new Error(await response.text());
    return response;
  }

  return {
    ask(question, parameters = {}) {
      const from = url(`ask/${question}`, parameters);
      if (!answers.has(from)) {
        if (answers.size >= MOST_KEPT) answers.delete(answers.keys().next().value);
        answers.set(
          from,
          fetched(from).then((response) => response.json()),
        );
        answers.get(from).catch(() => answers.delete(from));
      }
      return answers.get(from);
    },
    /** The address of a part of a picture's image, which is given as shares of it. */
    pixels: (picture, part, side) =>
      setup.has_images && part ? url("pixels", { image: picture.image, part: part.join(), side }) : null,
    exported: (selection, format) => fetched(url("export", { ...selection, format })),
  };
}

function offlineSource() {
  const { packed, objects } = JSON.parse(byId("answers").textContent);
  const keyed = (answered) => new Map(answered.map(([parameters, answer]) => [asQuery(parameters), answer]));
  const pictures = objects.flatMap(([, answer]) => answer.pictures);
  const answers = {
    objects: keyed(objects),
    image: keyed(pictures.map((picture) => [picked(picture, OPENED), picture])),
  };

  async function unpacked(text) {
    const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
    return keyed(await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json());
  }

  return {
    async ask(question, parameters = {}) {
      answers[question] ??= question in packed ? unpacked(packed[question]) : new Map();
      const deciding = { objects: SELECTION, image: OPENED }[question];
      const answer = (await answers[question]).get(asQuery(deciding ? picked(parameters, deciding) : parameters));
      if (!answer) throw new NotInThisFile();
      return answer;
    },
    pixels: (picture) => picture.pixels,
  };
}

const source = setup.live ? liveSource() : offlineSource();

/** Fill the element with what `make` gives, unless a later call has come first. `instead` is for what a file lacks. */
async function showIn(
  element,
  make,
  instead = () => withCode("This file does not hold that. The command `detslice view` shows it."),
) {
  const turn = (element.turn = Symbol());
  element.setAttribute("aria-busy", "true");
  let content;
  try {
    content = await make(() => element.turn === turn);
  } catch (error) {
    if (error instanceof TypeError || error instanceof ReferenceError) reportError(error); // a fault of the page's own
    content = el(
      "div",
      { class: "notice", role: "status" },
      error instanceof NotInThisFile ? instead() : withCode(error.message),
    );
  }
  if (element.turn !== turn) return;
  fill(element, content);
  element.removeAttribute("aria-busy");
}

/** The words by which `detslice show` knows a selection's slice or confusion. */
function spelledOut(selection) {
  const names = { class_name: "class", size: "size", occlusion: "occlusion" };
  const isSet = (name) => (selection[name] ?? "all") !== "all";
  const parts = Object.keys(names)
    .filter(isSet)
    .map((name) => `${names[name]}=${selection[name]}`);
  if (isSet("attribute")) {
    const attributes = selection.attribute.split(" & ");
    const values = attributes.length > 1 ? selection.value.split(" & ") : [selection.value];
    parts.push(...attributes.map((attribute, n) => `${attribute}=${values[n]}`));
  }
  const slice = parts.join(", ") || "all";
  return selection.labelled ? `class=${selection.labelled} as ${slice}` : slice;
}

/** What saves the pictures of a selection: a command, or for a result in memory a call. */
function commandFor(selection) {
  const options = picked(selection, ["outcome", "iou", "score", "below", "error", "cause", "file", "sort"]);
  const given = [...new URLSearchParams(asQuery(options))];
  if (!setup.evaluation) {
    const keywords = given.map(([name, value]) => `${name}=${JSON.stringify(value)}`);
    return `result.pictures(${[JSON.stringify(spelledOut(selection)), ...keywords].join(", ")})`;
  }
  const quoted = (text) => (/^[\w.,=][\w.,=-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
  given.push(["evaluation", setup.evaluation]);
  if (needsBaseline(selection)) given.push(["baseline", setup.baselines]);
  return [
    "detslice show",
    quoted(spelledOut(selection)),
    ...given.map(([name, value]) => `--${name} ${quoted(value)}`),
  ].join(" ");
}

function commandNotice(words, selection) {
  const where = setup.evaluation && el("small", {}, withCode("Add `--results` unless they are in the usual folder."));
  return [withCode(words), el("code", { class: "command" }, commandFor(selection)), where];
}
