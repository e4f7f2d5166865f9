// One figure of the page: its chart, notes, table and downloads.

const TABLE_ROWS = 300;
const ERRORS_ONLY = 1; // a log level of Vega
const PANEL_MARGIN = 75; // room for a panel's axis
const LEGEND_WIDTH = 170;
const PHONE_WIDTH = 520;
const LEAST_SCALE = 0.4;

class Figure {
  constructor(description, onTask) {
    Object.assign(this, description);
    this.onTask = onTask;
    this.node = document.getElementById(`figure-${this.name}`);
    this.part(".save-svg").addEventListener("click", () => this.saveSvg());
    this.part(".save-csv").addEventListener("click", () => downloadCsv(this.fileName, this.rows));
    this.part("details").addEventListener("toggle", () => this.showTable());
  }

  part(selector) {
    return this.node.querySelector(selector);
  }

  get onScreen() {
    const box = this.node.getBoundingClientRect();
    return box.bottom > 0 && box.top < window.innerHeight;
  }

  /** Draw what the controls ask for, unless it is there already. */
  async show(state, records) {
    const { rows, drawings } = records[this.name];
    const layer = this.paperLayerOnly ? state.model.layer : state.layer;
    const keys = { shown_at: layer, format: state.format };
    const drawing = drawings.find(({ selection }) =>
      Object.entries(selection).every(([key, value]) => keys[key] === value),
    );
    const width = this.part(".chart").clientWidth;
    this.signals = { highlight: state.task, marked_layer: layer };
    this.showScope(state);
    if (drawing !== this.drawing || width !== this.width) {
      Object.assign(this, { drawing, width });
      this.fileName = `${this.name}-${drawing.caption.replaceAll(" · ", "-")}`;
      this.rows = pickRows(rows, drawing.selection).map(({ shown_at, ...row }) => row);
      await this.draw();
    }
    if (this.embedded) await this.signal(this.embedded.view);
  }

  showScope(state) {
    const only = this.part(".only");
    if (!only) return;
    const elsewhere = state.layer !== state.model.layer;
    const which = state.model.standIn ? "stand-in for the paper layer" : "paper layer";
    only.textContent = `Drawn at the ${which} only`;
    if (elsewhere) only.textContent += `, not at layer ${state.layer}`;
    only.classList.toggle("elsewhere", elsewhere);
  }

  async draw() {
    const { caption, notes, obstacle } = this.drawing;
    const holder = element("div");
    const previous = this.embedded;
    this.embedded = obstacle ? undefined : await this.embed(holder, fitted(this.spec, this.width));
    previous?.finalize();
    this.embedded?.view.addEventListener("click", (_, item) => this.onTask(taskOf(item)));
    if (obstacle) holder.append(element("p", { className: "empty" }, `Not drawn. ${obstacle}`));
    // Rather than shrink past reading, a wide chart scrolls.
    const svg = holder.querySelector("svg");
    if (svg) svg.style.minWidth = `${LEAST_SCALE * svg.getAttribute("width")}px`;
    this.part(".chart").replaceChildren(holder);
    this.part(".caption").textContent = caption;
    const listed = obstacle ? [] : notes.map((note) => element("li", {}, note));
    this.part(".notes").replaceChildren(...listed);
    this.part(".save-svg").disabled = Boolean(obstacle);
    this.part(".save-csv").disabled = !this.rows.length;
    this.showTable();
  }

  async embed(holder, spec) {
    // Vega writes its own fields into the rows that it is given.
    const datasets = { rows: this.rows.map((row) => ({ ...row })) };
    // Its warnings are of layers that have no rows, which is normal here.
    const options = { actions: false, renderer: "svg", logLevel: ERRORS_ONLY };
    const chosen = ({ name }) => name in this.signals && { name, value: this.signals[name] };
    const params = spec.params.map((param) => chosen(param) || param);
    const embedded = await vegaEmbed(holder, { ...spec, params, datasets }, options);
    const showTip = embedded.view.tooltip();
    embedded.view.tooltip((handler, event, item, tip) =>
      showTip(handler, event, item, tip && withoutGaps(tip, item.datum)),
    );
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
    const shown = this.part("details").open ? (this.rows ?? []).slice(0, TABLE_ROWS) : [];
    const content = shown.length ? [htmlTable(shown, Object.keys(shown[0]))] : [];
    if (shown.length && shown.length < this.rows.length) {
      const text = `The first ${shown.length} of ${this.rows.length} rows. The CSV has them all.`;
      content.unshift(element("p", {}, text));
    }
    this.part(".rows").replaceChildren(...content);
  }

  /** The download has the full-width layout and a title, wherever it was asked for. */
  async saveSvg() {
    const embedded = await this.embed(element("div"), { ...this.spec, title: this.drawing.title });
    download(`${this.fileName}.svg`, await embedded.view.toSVG(), "image/svg+xml");
    embedded.finalize();
  }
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

/** A tooltip without the lines for which this row has no value. */
function withoutGaps(tip, row) {
  return Object.fromEntries(Object.entries(tip).filter(([field]) => (row[field] ?? null) !== null));
}

/** The task of a clicked mark or legend entry; null for anything else. */
function taskOf(item) {
  const inLegend = item?.mark?.role?.startsWith("legend");
  return (inLegend ? item.datum?.value : item?.datum?.task) ?? null;
}
