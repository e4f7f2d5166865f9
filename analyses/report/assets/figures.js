// One figure of the page: its chart, notes, table and downloads.

const TABLE_ROWS = 100;
const ERRORS_ONLY = 1; // a log level of Vega
const PANEL_MARGIN = 75; // room for a panel's axis
const LEGEND_WIDTH = 170;
const PHONE_WIDTH = 520;
const LEAST_SCALE = 0.4;

class Figure {
  constructor(description, study, choose) {
    Object.assign(this, description, { study, choose });
    this.node = document.getElementById(`figure-${this.name}`);
    this.part(".save-svg").addEventListener("click", () => this.saveSvg());
    this.part(".save-csv").addEventListener("click", () => downloadCsv(this.fileName, this.rows));
    this.part("details").addEventListener("toggle", () => this.showTable());
    this.pager = new Pager(this.part(".pager"), TABLE_ROWS, (rows) => {
      const table = rows.length ? [htmlTable(rows, Object.keys(rows[0]))] : [];
      this.part(".rows").replaceChildren(...table);
      this.part(".rows").scrollTop = 0;
    });
    const pick = (task) => {
      if (this.followsTask && task !== this.task && study.tasks.includes(task)) choose({ task });
    };
    watchPointer(this.part(".chart"), () => this.pickedTask, pick);
  }

  part(selector) {
    return this.node.querySelector(selector);
  }

  get isFolded() {
    return !this.node.closest(".fold").open;
  }

  /** From the window, in pixels. */
  get distance() {
    const box = this.node.getBoundingClientRect();
    return Math.max(0, -box.bottom, box.top - window.innerHeight);
  }

  /** Draw what the controls ask for, unless it is there already. */
  async show(view, records) {
    const { rows, drawings } = records[this.name];
    const layer = this.paperLayerOnly ? view.model.layer : view.layer;
    const keys = { shown_at: layer, format: view.format };
    const drawing = drawings.find(({ selection }) =>
      Object.entries(selection).every(([key, value]) => keys[key] === value),
    );
    const width = this.part(".chart").clientWidth;
    const otherRows = drawing !== this.drawing;
    const otherTask = view.task !== this.task;
    this.task = view.task;
    this.signals = {
      highlight: this.followsTask ? view.task : null,
      marked_layer: this.ofAllModels ? null : layer,
    };
    if (otherRows || width !== this.width) {
      Object.assign(this, { drawing, width });
      this.fileName = `${this.name}-${drawing.caption.replaceAll(" · ", "-")}`;
      this.rows = pickRows(rows, drawing.selection).map(({ shown_at, ...row }) => row);
      await this.draw();
    }
    const hasTask = this.followsTask && this.rows.some(({ task }) => task === view.task);
    this.pickedTask = hasTask ? view.task : null;
    this.showLimits(view);
    if (otherRows || otherTask) this.showTable();
    if (this.embedded) await this.signal(this.embedded.view);
  }

  /** Say which of the choices in the bar this chart does not follow. */
  showLimits({ model, layer, format, task }) {
    const limits = [];
    const say = (text, ignored = true) =>
      limits.push(element("span", { className: `limit ${ignored ? "ignored" : ""}` }, text), " ");
    if (this.paperLayerOnly) {
      const which = model.standIn ? "stand-in for the paper layer" : "paper layer";
      const elsewhere = layer !== model.layer;
      say(`Drawn at the ${which} only${elsewhere ? `, not at layer ${layer}` : ""}`, elsewhere);
    }
    if (!this.followsFormat && this.study.formats.length > 1) {
      say(`Shows all formats, not ${format} alone`, false);
    }
    if (this.pickedTask !== null) {
      const all = element("button", { type: "button" }, "Show all tasks");
      all.addEventListener("click", () => {
        focusInPlace(this.node); // as this button will go
        this.choose({ task: null });
      });
      say(`Picks out ${task}`, false);
      limits.push(all);
    } else if (task !== null && this.followsTask) say(`Has no values for ${task}`);
    else if (task !== null && this.ofAnswers) say(`Shows questions, so ${task} is not picked out`);
    else if (task !== null) say(`Pools the tasks, so ${task} is not picked out`);
    this.part(".limits").replaceChildren(...(this.embedded ? limits : []));
  }

  async draw() {
    const { caption, notes } = this.drawing;
    let { obstacle } = this.drawing;
    const holder = element("div");
    const previous = this.embedded;
    this.embedded = undefined;
    try {
      if (!obstacle) this.embedded = await this.embed(holder, fitted(this.spec, this.width));
    } catch (error) {
      console.error(this.name, error); // and the other charts go on
      obstacle = `This browser failed to draw it: ${error}`;
    }
    previous?.finalize();
    if (obstacle) holder.replaceChildren(notDrawn(obstacle));
    // Rather than shrink past reading, a wide chart scrolls.
    const svg = holder.querySelector("svg");
    if (svg) svg.style.minWidth = `${LEAST_SCALE * svg.getAttribute("width")}px`;
    this.part(".chart").replaceChildren(holder);
    this.part(".caption").textContent = caption;
    const listed = obstacle ? [] : notes.map((note) => element("li", {}, note));
    this.part(".notes").replaceChildren(...listed);
    this.part(".names").replaceChildren(...this.namesIn(holder));
    this.node.classList.toggle("not-drawn", Boolean(obstacle));
  }

  /** The meaning of each claim, code and edit that the chart shows by its stored name. */
  namesIn(holder) {
    const written = new Set([...holder.querySelectorAll("text")].flatMap(wordsOf));
    return Object.entries(this.study.names).flatMap(([kind, meanings]) => {
      const stored = new Set(this.rows.flatMap((row) => wordsOf({ textContent: row[kind] })));
      return Object.entries(meanings)
        .filter(([name]) => stored.has(name) && written.has(name))
        .map(([name, meaning]) => {
          const term = element("dt", {}, element("code", {}, name));
          return element("div", {}, term, element("dd", {}, meaning.replaceAll("`", "")));
        });
    });
  }

  async embed(holder, spec) {
    // Vega writes its own fields into the rows that it is given.
    const datasets = { rows: this.rows.map((row) => ({ ...row })) };
    // Its warnings are of layers that have no rows, which is normal here.
    const options = { actions: false, renderer: "svg", logLevel: ERRORS_ONLY, tooltip: () => {} };
    const chosen = ({ name }) => name in this.signals && { name, value: this.signals[name] };
    const params = spec.params.map((param) => chosen(param) || param);
    const embedded = await vegaEmbed(holder, { ...spec, params, datasets }, options);
    await embedded.view.resize().runAsync();
    return embedded;
  }

  async signal(view) {
    const wanted = Object.entries(this.signals);
    const changed = wanted.filter(([name, value]) => view.signal(name) !== value);
    for (const [name, value] of changed) view.signal(name, value);
    if (changed.length) await view.resize().runAsync();
  }

  showTable() {
    const all = this.part("details").open ? (this.rows ?? []) : [];
    const task = this.pickedTask ?? null;
    if (task === null) return this.pager.list(all, "rows");
    const own = all.filter((row) => row.task === task || row.other === task);
    this.pager.list(own, `rows of task ${task}; all tasks have ${commas(all.length)}`);
  }

  /** The download has the full-width layout and a title, wherever it was asked for. */
  async saveSvg() {
    const embedded = await this.embed(element("div"), { ...this.spec, title: this.drawing.title });
    download(`${this.fileName}.svg`, await embedded.view.toSVG(), "image/svg+xml");
    embedded.finalize();
  }
}

const wordsOf = ({ textContent }) => String(textContent).split(/\W+/);

/** A reason names commands between backticks. */
function notDrawn(reason) {
  const parts = reason.split(/`(numgeom [^`]*)`/);
  const marked = parts.map((text, i) => (i % 2 ? element("code", {}, text) : text));
  return element("p", { className: "empty" }, "Not drawn. ", ...marked);
}

/** The spec with as many panels in a row as fit. On a phone, it has the layout that it asks for. */
function fitted(original, width) {
  const spec = structuredClone(original);
  if (width < PHONE_WIDTH) {
    for (const [path, value] of spec.usermeta.phone) {
      path.slice(0, -1).reduce((part, key) => part[key], spec)[path.at(-1)] = value;
    }
    return spec;
  }
  const panel = spec.usermeta.panelWidth + PANEL_MARGIN;
  spec.columns = Math.max(1, Math.min(spec.columns, Math.floor(width / panel)));
  if (width < panel + LEGEND_WIDTH || spec.columns < original.columns) {
    Object.assign(spec.config.legend, { orient: "bottom", columns: 4 });
  }
  return spec;
}
