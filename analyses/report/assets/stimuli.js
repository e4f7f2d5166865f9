// The searchable list of sentences, with the tokens that the chosen model read.

const PAGE_ROWS = 12;
// Scripts that put no spaces between words, in which any run of characters may be one.
const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"]
  .map((script) => `\\p{scx=${script}}`)
  .join("");
const WORD_PART = `(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\p{M}])`;

const folded = (text) => text.normalize("NFC").toLowerCase().replaceAll("’", "'");

/** A pattern for a whole word: "ten" is not in "written", nor "3" in "13" or "3.5". */
function wholeWord(word) {
  const has = (pattern) => new RegExp(pattern, "u").test(word);
  const guards = (...pairs) => pairs.map(([edge, guard]) => (has(edge) ? guard : "")).join("");
  const before = guards([`^${WORD_PART}`, `(?<!${WORD_PART})`], ["^\\d", "(?<!\\d[.,])"]);
  const after = guards([`${WORD_PART}$`, `(?!${WORD_PART})`], ["\\d$", "(?![.,]\\d)"]);
  return new RegExp(before + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + after, "u");
}

class Stimuli {
  constructor(study, choose) {
    Object.assign(this, { study, choose, all: pickRows(study.stimuli) });
    this.texts = this.all.map(({ text }) => folded(text ?? ""));
    this.search = document.getElementById("search");
    this.search.addEventListener("input", () => this.filter());
    this.pager = new Pager(document.querySelector("#stimuli .pager"), PAGE_ROWS, (rows) =>
      document.querySelector("#sentences tbody").replaceChildren(...rows.map(stimulusRow)),
    );
    document.getElementById("save-stimuli").addEventListener("click", () => this.save());
  }

  /** `tokens` has an entry for each stimulus, in the same order. */
  show(view, tokens) {
    const identity = JSON.stringify([view.model.name, view.format, view.task]);
    if (identity === this.identity) return;
    Object.assign(this, { identity, view });
    this.all.forEach((row, i) => (row.tokens = tokens[i]));
    document.getElementById("tokens-of").textContent = view.model.name;
    this.filter();
  }

  filter() {
    if (!this.view) return;
    const { format, task } = this.view;
    const words = folded(this.search.value).split(/\s+/).filter(Boolean).map(wholeWord);
    const matches = this.all.filter((_, i) => words.every((word) => word.test(this.texts[i])));
    const within = (view) => (row) =>
      row.format === view.format && (view.task === null || row.task === view.task);
    this.found = matches.filter(within(this.view));
    this.pager.list(this.found, `in format ${format}` + (task === null ? "" : `, task ${task}`));
    document.getElementById("save-stimuli").disabled = !this.found.length;

    const hints = (words.length ? this.study.formats : []).flatMap((format) => {
      const count = (task) => matches.filter(within({ format, task })).length;
      // The chosen task is given up only where that is the way to further matches.
      const to = { format, task: format !== this.view.format && count(task) ? task : null };
      if (count(to.task) === (format === this.view.format ? this.found.length : 0)) return [];
      const where = `in format ${format}${to.task === task ? "" : ", all tasks"}`;
      const button = element("button", { type: "button" }, `${commas(count(to.task))} ${where}`);
      button.addEventListener("click", () => {
        focusInPlace(document.querySelector("#stimuli .found")); // as this button will go
        this.choose(to);
      });
      return [button];
    });
    const said = hints.length ? ["Matches elsewhere:", ...hints] : [];
    document.getElementById("elsewhere").replaceChildren(...said);
  }

  save() {
    const model = this.view.model.name;
    const rows = this.found.map(({ tokens, ...row }) => ({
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
