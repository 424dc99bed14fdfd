// Tables. Those of the class `sortable` sort by any column, and filter by the input that names them in `data-filters`.

/** The first `names` columns hold names, and the others figures. A row may bring a finished cell. */
function dataTable(attributes, header, rows, names = 1) {
  const cell = (tag, content, column) =>
    content instanceof HTMLTableCellElement
      ? content
      : el(tag, { class: column < names && "name", scope: tag === "th" && "col" }, content);
  const line = (tag, cells) =>
    el(
      "tr",
      {},
      cells.map((content, column) => cell(tag, content, column)),
    );
  const body = rows.map((cells) => line("td", cells));
  return el("table", attributes, el("thead", {}, line("th", header)), el("tbody", {}, body));
}

/** A count that leads to its objects, if there are any. */
function countLink(count, selection) {
  if (count == null) return "–";
  return count ? el("a", { href: objectsLink(selection) }, grouped(count)) : "0";
}

function sortTable(table, column, isFalling) {
  const valueOf = (row) => {
    const cell = row.cells[column];
    const text = cell.dataset.value ?? cell.textContent.trim();
    return cell.classList.contains("name") ? text : parseFloat(text.replaceAll(",", ""));
  };
  const rows = [...table.tBodies[0].rows].map((row) => [valueOf(row), row]);
  const order = (a, b) => (typeof a === "string" ? a.localeCompare(b, undefined, { numeric: true }) : a - b);
  rows.sort(([a], [b]) => Number.isNaN(a) - Number.isNaN(b) || (isFalling ? order(b, a) : order(a, b)));
  table.tBodies[0].append(...rows.map(([, row]) => row));
}

/** Bring a table to the order and the filter that the address has for it. */
function arrangeTable(table, state) {
  const sort = state[`${table.id}-sort`] ?? ""; // a column's number, with a minus for falling
  const column = sort ? Math.abs(parseInt(sort)) - 1 : -1;
  const headers = [...table.tHead.rows[0].cells];
  table.firstOrder ??= [...table.tBodies[0].rows];
  if (table.sortedBy !== sort) {
    table.tBodies[0].append(...table.firstOrder);
    if (headers[column]) sortTable(table, column, sort.startsWith("-"));
    table.sortedBy = sort;
  }
  headers.forEach((header, n) => {
    header.ariaSort = n !== column ? null : sort.startsWith("-") ? "descending" : "ascending";
    if (header.querySelector("button")) return;
    const toggle = () => address.change({ [`${table.id}-sort`]: header.ariaSort === "descending" ? n + 1 : -(n + 1) });
    fill(header, el("button", { type: "button", onclick: toggle }, [...header.childNodes]));
  });

  const input = document.querySelector(`[data-filters="${table.id}"]`);
  if (!input) return;
  const part = state[`${table.id}-filter`] ?? "";
  setText(input, part);
  for (const row of table.firstOrder) {
    row.hidden = !row.cells[0].textContent.toLowerCase().includes(part.trim().toLowerCase());
  }
}

for (const input of document.querySelectorAll("[data-filters]")) bind(input, `${input.dataset.filters}-filter`);
