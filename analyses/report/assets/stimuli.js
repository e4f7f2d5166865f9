// The searchable list of sentences, with the tokens that the chosen model read.

const PAGE_ROWS = 12;

class Stimuli {
  constructor(table) {
    this.all = pickRows(table);
    this.page = 0;
    this.search = document.getElementById("search");
    this.search.addEventListener("input", () => this.filter());
    document.getElementById("earlier").addEventListener("click", () => this.turn(-1));
    document.getElementById("later").addEventListener("click", () => this.turn(1));
    document.getElementById("save-stimuli").addEventListener("click", () => this.save());
  }

  /** `tokens` has an entry for each stimulus, in the same order. */
  show(state, tokens) {
    const identity = JSON.stringify([state.model.name, state.format, state.task]);
    if (identity === this.identity) return;
    this.identity = identity;
    this.state = state;
    this.all.forEach((row, i) => {
      row.tokens = tokens[i];
      const fields = [row.task, row.number, row.number_name, row.label, row.text, row.source];
      fields.push(...(row.tokens ?? []));
      row.searched = fields.join(" ").toLowerCase();
    });
    document.getElementById("tokens-of").textContent = state.model.name;
    this.filter();
  }

  filter() {
    if (!this.state) return;
    const { format, task } = this.state;
    const words = this.search.value.toLowerCase().split(/\s+/);
    this.found = this.all.filter(
      (row) =>
        row.format === format &&
        (task === null || row.task === task) &&
        words.every((word) => row.searched.includes(word)),
    );
    this.turn(-this.page);
  }

  turn(pages) {
    const last = Math.max(0, Math.ceil(this.found.length / PAGE_ROWS) - 1);
    this.page = Math.max(0, Math.min(last, this.page + pages));
    const start = this.page * PAGE_ROWS;
    const rows = this.found.slice(start, start + PAGE_ROWS);
    const { format, task } = this.state;
    const scope = `in format ${format}` + (task === null ? "" : `, task ${task}`);
    document.querySelector("#sentences tbody").replaceChildren(...rows.map(stimulusRow));
    document.getElementById("found").textContent = rows.length
      ? `${start + 1}–${start + rows.length} of ${this.found.length.toLocaleString("en")} ${scope}`
      : `Nothing matches ${scope}`;
    // Not `disabled`, which would take the focus away from someone paging by keyboard.
    document.getElementById("earlier").ariaDisabled = this.page === 0;
    document.getElementById("later").ariaDisabled = this.page === last;
    document.getElementById("save-stimuli").disabled = !rows.length;
  }

  save() {
    const model = this.state.model.name;
    const rows = this.found.map(({ searched, tokens, ...row }) => ({
      ...row,
      model,
      tokens: tokens && JSON.stringify(tokens),
    }));
    downloadCsv(`stimuli-${model}`, rows);
  }
}

function stimulusRow(row) {
  const tokens = (row.tokens ?? []).map((token) => element("code", {}, token));
  const source = [row.source, row.document].filter(Boolean).join(": ");
  return element(
    "tr",
    {},
    element("td", {}, row.task + (row.label === null ? "" : ` (${row.label})`)),
    element("td", { className: "number" }, row.number_name ?? row.number),
    element("td", { className: "sentence" }, ...markedSentence(row)),
    element("td", { className: "tokens" }, ...tokens),
    element("td", { className: "source" }, source),
  );
}

function markedSentence({ text, span_start: start, span_stop: stop }) {
  if (text === null) return [element("em", {}, "imported without text")];
  if (start === null) return [text];
  const letters = [...text]; // spans count code points, and JavaScript strings do not
  const piece = (from, to) => letters.slice(from, to).join("");
  return [piece(0, start), element("mark", {}, piece(start, stop)), piece(stop)];
}
