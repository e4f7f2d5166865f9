// Tables packed into the page: unpacking, picking rows, and writing them as HTML or CSV.

/** The JSON held, gzipped and in base64, by the element with this id. */
async function unpack(id) {
  const binary = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/** The rows of a table stored by column, where the columns in `wanted` have those values. */
function pickRows(table, wanted = {}) {
  const names = Object.keys(table);
  const conditions = Object.entries(wanted);
  const length = names.length ? table[names[0]].length : 0;
  const rows = [];
  for (let i = 0; i < length; i++) {
    if (conditions.every(([name, value]) => table[name][i] === value)) {
      rows.push(Object.fromEntries(names.map((name) => [name, table[name][i]])));
    }
  }
  return rows;
}

/** An element. Strings among its children become text, never markup. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function htmlTable(rows, columns) {
  const cell = (value) =>
    element("td", { className: typeof value === "number" ? "number" : "" }, value ?? "");
  const head = columns.map((name) => element("th", { scope: "col" }, name));
  const body = rows.map((row) => element("tr", {}, ...columns.map((name) => cell(row[name]))));
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...head)),
    element("tbody", {}, ...body),
  );
}

const commas = (count) => count.toLocaleString("en");

/** Buttons that turn the pages of a list. `draw` is given the rows of one page. */
class Pager {
  constructor(node, size, draw) {
    Object.assign(this, { node, size, draw, rows: [], page: 0 });
    this.steps = { first: -Infinity, previous: -1, next: 1, last: Infinity };
    for (const [name, step] of Object.entries(this.steps)) {
      node.querySelector(`.${name}`).addEventListener("click", () => this.turn(step));
    }
  }

  /** `scope` says which rows these are. */
  list(rows, scope) {
    Object.assign(this, { rows, scope });
    this.turn(-Infinity);
  }

  turn(step) {
    const last = Math.max(0, Math.ceil(this.rows.length / this.size) - 1);
    this.page = Math.max(0, Math.min(last, this.page + step));
    const start = this.page * this.size;
    const rows = this.rows.slice(start, start + this.size);
    this.draw(rows);
    const range = `${commas(start + 1)}–${commas(start + rows.length)}`;
    const count = rows.length ? `${range} of ${commas(this.rows.length)}` : "Nothing matches";
    this.node.querySelector(".found").textContent = `${count} ${this.scope}`;
    for (const [name, step] of Object.entries(this.steps)) {
      const button = this.node.querySelector(`.${name}`);
      // Not `disabled`, which would take the focus away from someone paging by keyboard.
      button.ariaDisabled = this.page === (step < 0 ? 0 : last);
      button.hidden = !last;
    }
  }
}

function csvCell(value) {
  if (typeof value !== "string") return String(value ?? "");
  // A spreadsheet runs text that starts like a formula, unless an apostrophe comes first.
  const guarded = /^'*[=+\-@\t\r]/.test(value) ? `'${value}` : value;
  return /[",;\t\r\n]/.test(guarded) ? `"${guarded.replaceAll('"', '""')}"` : guarded;
}

function downloadCsv(name, rows) {
  const columns = Object.keys(rows[0]);
  const lines = [columns, ...rows.map((row) => columns.map((column) => row[column]))];
  const text = lines.map((cells) => cells.map(csvCell).join(",") + "\r\n").join("");
  // Without a byte-order mark, Excel reads UTF-8 as the local code page.
  download(`${name}.csv`, "\ufeff" + text, "text/csv");
}

function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name.replace(/[^\p{L}\p{N}.@_-]+/gu, "_") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
