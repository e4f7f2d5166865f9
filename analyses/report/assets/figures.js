// One figure of the page: its chart, notes, table and downloads.

const SELECTORS = { layer: "shown_at", format: "format" }; // the columns that pick a drawing
const TABLE_ROWS = 300;
const PANEL_MARGIN = 75; // room for a panel's axis
const LEGEND_WIDTH = 170;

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
  async show(state, tables) {
    const layer = this.paperLayerOnly ? state.model.layer : state.layer;
    const keys = { layer, format: state.format };
    const wanted = Object.fromEntries(this.by.map((key) => [SELECTORS[key], keys[key]]));
    const width = this.part(".chart").clientWidth;
    this.caption = [state.model.name, ...this.by.map((key) => `${key} ${keys[key]}`)].join(" · ");
    this.showScope(state);
    this.signals = { highlight: state.task, marked_layer: layer };
    const identity = JSON.stringify([state.model.name, wanted, width]);
    if (identity !== this.identity) {
      this.fileName = [this.name, state.model.name, ...Object.values(wanted)].join("-");
      this.rows = pickRows(tables[this.name], wanted).map(({ shown_at, ...row }) => row);
      await this.draw(width);
      this.identity = identity;
    }
    await this.signal(this.embedded?.view);
  }

  showScope(state) {
    this.part(".caption").textContent = this.caption;
    const only = this.part(".only");
    if (!only) return;
    const elsewhere = state.layer !== state.model.layer;
    const which = state.model.standIn ? "stand-in for the paper layer" : "paper layer";
    only.textContent = `Drawn at the ${which} only` + (elsewhere ? `, not at layer ${state.layer}` : "");
    only.classList.toggle("elsewhere", elsewhere);
  }

  async draw(width) {
    const drawable = this.rows.some((row) => row[this.measure] !== null);
    const notes = [...new Set(this.rows.map((row) => row.note).filter(Boolean))];
    const holder = element("div");
    const previous = this.embedded;
    this.embedded = drawable ? await this.embed(holder, fitted(this.spec, width)) : undefined;
    previous?.finalize();
    this.embedded?.view.addEventListener("click", (_, item) => this.onTask(taskOf(item)));
    if (!drawable) {
      const reason = notes.splice(0, 1)[0] ?? this.needs;
      holder.append(element("p", { className: "empty" }, `Not drawn: ${reason}`));
    }
    this.part(".chart").replaceChildren(holder);
    this.part(".notes").replaceChildren(...notes.map((note) => element("li", {}, note)));
    this.part(".save-svg").disabled = !drawable;
    this.part(".save-csv").disabled = !this.rows.length;
    this.showTable();
  }

  async embed(holder, spec) {
    // Vega writes its own fields into the rows that it is given.
    const datasets = { rows: this.rows.map((row) => ({ ...row })) };
    const embedded = await vegaEmbed(holder, { ...spec, datasets }, { actions: false, renderer: "svg" });
    await this.signal(embedded.view);
    return embedded;
  }

  async signal(view) {
    if (!view) return;
    for (const { name } of this.spec.params ?? []) view.signal(name, this.signals[name]);
    await view.runAsync();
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
    const title = { text: this.title, subtitle: this.caption };
    const embedded = await this.embed(element("div"), { ...this.spec, title });
    download(`${this.fileName}.svg`, await embedded.view.toSVG(), "image/svg+xml");
    embedded.finalize();
  }
}

/** The spec with as many panels in a row as fit, and its legends below where space is short. */
function fitted(spec, width) {
  const panel = spec.usermeta.panelWidth + PANEL_MARGIN;
  const narrow = width < panel + LEGEND_WIDTH;
  const columns = Math.max(1, Math.min(spec.columns, Math.floor(width / panel)));
  if (!narrow && columns === spec.columns) return spec;
  const legend = { ...spec.config.legend, orient: "bottom", direction: "vertical", columns: 2 };
  if (narrow) legend.layout = { bottom: { direction: "vertical" } };
  return { ...spec, columns, config: { ...spec.config, legend } };
}

/** The task of a clicked mark or legend entry; null for anything else. */
function taskOf(item) {
  const inLegend = item?.mark?.role?.startsWith("legend");
  return (inLegend ? item.datum?.value : item?.datum?.task) ?? null;
}
