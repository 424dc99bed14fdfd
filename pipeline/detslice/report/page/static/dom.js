// Making elements. Text only ever enters the page as text nodes and attribute values, so a name cannot become markup.

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace its children. Lists are flattened, and anything false is left out. */
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Each option is a value, or a pair of a value and its words. A chosen value that they lack is added. */
function setOptions(select, given, chosen) {
  const options = given.map((option) => (Array.isArray(option) ? option : [option, option]));
  const all = options.some(([value]) => value === chosen) ? options : [...options, [chosen, chosen]];
  fill(
    select,
    all.map(([value, words]) => el("option", { value }, words)),
  );
  select.value = chosen;
}

/** Leaves an input alone while what was typed in it has not reached the address. */
function setText(input, text) {
  if (!input.isAhead) input.value = text ?? "";
}

/** Messages have commands between backticks. */
const withCode = (sentence) => sentence.split("`").map((part, n) => (n % 2 ? el("code", {}, part) : part));

const grouped = (count) => count.toLocaleString("en-US");
const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : noun.endsWith("s") ? "es" : "s"}`;
const fixed = (value, digits = 3) => (value == null ? "–" : value.toFixed(digits));

function signed(value, digits = 3) {
  if (value == null) return "–";
  const size = Math.abs(value).toFixed(digits);
  return Number(size) === 0 ? size : (value > 0 ? "+" : "−") + size;
}

function debounced(milliseconds, action) {
  let timer;
  return (...given) => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds, ...given);
  };
}

/** Arrow keys move between a table's cells, of which one at a time is a tab stop. */
function withArrowKeys(table, selector) {
  const steps = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
  table.addEventListener("keydown", (event) => {
    const cell = event.target.closest("tbody td");
    if (!cell || !steps[event.key] || event.altKey) return;
    event.preventDefault();
    const [down, across] = steps[event.key];
    let row = cell.parentElement.rowIndex + down;
    let column = cell.cellIndex + across;
    for (; table.rows[row]?.cells[column]; row += down, column += across) {
      const next = table.rows[row].cells[column].querySelector(selector);
      if (next) return next.focus();
    }
  });
  table.addEventListener("focusin", (event) => {
    if (event.target.matches(selector)) setTabStop(table, selector, event.target);
  });
}

function setTabStop(table, selector, stop) {
  const cells = [...table.querySelectorAll(selector)];
  for (const cell of cells) cell.tabIndex = cell === (stop ?? cells[0]) ? 0 : -1;
}
