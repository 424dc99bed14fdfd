// The view lives in the address, after the #, so that reloading, Back and a pasted link all work.

const SLICE_KEY = ["class_name", "size", "occlusion", "attribute", "value"];

/** Those of an object's entries that have one of the names. */
const picked = (object, names) => Object.fromEntries(Object.entries(object).filter(([name]) => names.includes(name)));

/** As text, in a fixed order, and without what is the default anyway. */
function asQuery(state) {
  const isDefault = (name, value) =>
    value == null ||
    value === "" ||
    value === false ||
    (value === "all" && (name === "by" || SLICE_KEY.includes(name))) ||
    (name === "iou" && value === setup.primary_iou);
  const viewFirst = ([a], [b]) => (b === "view") - (a === "view") || (a < b ? -1 : 1);
  return new URLSearchParams(
    Object.entries(state)
      .filter((entry) => !isDefault(...entry))
      .sort(viewFirst),
  ).toString();
}

const address = {
  get state() {
    return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  },

  link: (state) => `#${asQuery(state)}`,

  /** Small steps, such as typing or dragging, `replace` the last entry of the history. */
  go(hash, { replace = false } = {}) {
    // In full, since a notebook's frame would resolve a bare # against the notebook's own address.
    location[replace ? "replace" : "assign"](location.href.split("#")[0] + hash);
  },

  change(changes, how) {
    this.go(this.link({ ...this.state, ...changes }), how);
  },
};

const objectsLink = (selection) => address.link({ ...selection, view: "objects" });

addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  address.go(link.getAttribute("href"));
});

/** Let a control set one entry of the address. Its value goes through `changes` to say which others go with it. */
function bind(control, name, changes = (value) => ({ [name]: value })) {
  const isTyped = control.tagName === "INPUT" && control.type !== "checkbox";
  const apply = () => {
    control.isAhead = false;
    address.change(changes(control.value), { replace: isTyped });
  };
  control.addEventListener("input", () => (control.isAhead = true));
  control.addEventListener("input", isTyped ? debounced(control.type === "range" ? 40 : 250, apply) : apply);
}
