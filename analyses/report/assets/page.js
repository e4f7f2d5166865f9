// The controls and the address, and redrawing the page when either changes.

const byId = (id) => document.getElementById(id);
const BOOKMARK_DELAY = 250; // ms; browsers limit how often an address may be rewritten

class Page {
  constructor(study) {
    this.study = study;
    const choose = (change) => this.choose(change);
    this.stimuli = new Stimuli(study, choose);
    this.figures = study.figures.map((description) => new Figure(description, study, choose));
    this.place = new Place(byId("bar"), () => this.bookmarkSoon());
    this.terms = new Terms();
    this.loaded = {}; // one model at a time, so that many models need no more memory
    this.turn = 0;
    this.drawing = Promise.resolve();

    history.scrollRestoration = "manual";
    window.addEventListener("popstate", () => this.open());
    document.addEventListener("click", (event) => this.follow(event));
    byId("controls").addEventListener("change", ({ target }) => this.readControl(target));
    byId("fallback").lastChild.addEventListener("click", () => this.warn(""));
    for (const fold of document.querySelectorAll(".fold")) {
      fold.addEventListener("toggle", () => fold.open && this.update());
    }
    let width = window.innerWidth;
    let waiting;
    window.addEventListener("resize", () => {
      clearTimeout(waiting);
      waiting = setTimeout(() => {
        if (window.innerWidth !== width) this.update(); // phones change their height in scrolling
        width = window.innerWidth;
      }, 300);
    });
    this.open();
  }

  /** Show what the address asks for. */
  open() {
    clearTimeout(this.bookmarking);
    const { view, at, lacking } = readAddress(location.hash, this.study);
    this.view = view;
    // A reader who has not chosen a layer stays at each model's paper layer.
    this.wantedLayer = view.layer === view.model.layer ? null : view.layer;
    this.warn(lacking);
    if (at) unfold(byId(at));
    this.update();
    this.place.go({ at, offset: history.state?.offset });
    this.markPart();
  }

  warn(text) {
    byId("fallback").firstChild.textContent = text;
    byId("fallback").hidden = !text;
  }

  /** A link within the page. One that names only a part keeps the view. */
  follow(event) {
    const link = event.target.closest("a[href^='#']");
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    this.bookmark();
    history.pushState(null, "", link.hash);
    this.open();
    focusInPlace(byId(new URLSearchParams(link.hash.slice(1)).get("at")));
  }

  // Options are read by position, since a name may hold anything.
  readControl({ id, selectedIndex: index }) {
    const { models, formats, tasks } = this.study;
    if (id === "layer") this.wantedLayer = this.view.model.layers[index];
    const options = { model: models, layer: this.view.model.layers, format: formats };
    this.choose({ [id]: (options[id] ?? [null, ...tasks])[index] });
  }

  choose(change) {
    this.bookmark();
    this.view = { ...this.view, ...change };
    // From the layer that was asked for, so that passing a shallow model does not lose it.
    this.view.layer = nearestLayer(this.view.model, this.wantedLayer ?? this.view.model.layer);
    this.bookmark("pushState");
    this.warn("");
    this.update();
  }

  /** Write the view and the reader's place into the address. */
  bookmark(how = "replaceState") {
    clearTimeout(this.bookmarking);
    const { at, offset } = this.place.bookmark;
    history[how]({ offset }, "", addressOf(this.view, at));
  }

  bookmarkSoon() {
    clearTimeout(this.bookmarking);
    this.bookmarking = setTimeout(() => this.bookmark(), BOOKMARK_DELAY);
    this.markPart();
  }

  markPart() {
    const { id } = this.place.node.closest("section");
    for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.at === id;
  }

  showControls() {
    const { model, layer, format, task } = this.view;
    const suffix = model.standIn ? " (stand-in)" : " (paper)";
    const labels = model.layers.map((layer) => layer + (layer === model.layer ? suffix : ""));
    if (model !== this.listed) byId("layer").replaceChildren(...labels.map((t) => new Option(t)));
    this.listed = model;
    byId("model").selectedIndex = this.study.models.indexOf(model);
    byId("layer").selectedIndex = model.layers.indexOf(layer);
    byId("format").selectedIndex = this.study.formats.indexOf(format);
    byId("task").selectedIndex = this.study.tasks.indexOf(task) + 1;
    for (const node of document.querySelectorAll("[data-format]")) {
      node.hidden = Number(node.dataset.format) !== byId("format").selectedIndex;
    }
    this.completeLinks();
  }

  /** So that a link which is copied, or opened in another tab, holds the view too. */
  completeLinks() {
    for (const link of document.querySelectorAll("a[href^='#']")) {
      link.dataset.at ??= link.hash.slice(1);
      link.href = addressOf(this.view, link.dataset.at);
    }
  }

  /** `sheet` has the HTML of each slot, in which the templates have escaped all users' text. */
  showFindings(sheet) {
    const { model, layer, task } = this.view;
    if (sheet !== this.sheet) {
      for (const slot of document.querySelectorAll("[data-slot]")) {
        slot.innerHTML = sheet[slot.id];
        this.terms.mark(slot);
      }
      this.sheet = sheet;
      this.completeLinks();
    }
    const limits = [
      layer !== model.layer && `are for layer ${model.layer}, not the chosen ${layer}`,
      task !== null && "pool the magnitude tasks",
    ].filter(Boolean);
    const text = `The verdicts ${limits.join(", and ")}.`;
    Object.assign(byId("verdict-limits") ?? {}, { textContent: text, hidden: !limits.length });
  }

  update() {
    const turn = ++this.turn;
    this.showControls();
    document.body.dataset.state = "drawing";
    for (const figure of this.figures) figure.node.ariaBusy = true;
    this.drawing = this.drawing.then(() => this.redraw(turn)).catch(fail);
  }

  async redraw(turn) {
    if (turn !== this.turn) return;
    const { view } = this;
    const index = this.study.models.indexOf(view.model);
    if (this.loaded.index !== index) {
      const [sheets, data] = await Promise.all([`findings-${index}`, `model-${index}`].map(unpack));
      this.loaded = { index, sheets, ...data };
    }
    if (turn !== this.turn) return;
    this.showFindings(this.loaded.sheets[this.study.formats.indexOf(view.format)]);
    this.stimuli.show(view, this.loaded.tokens);
    // The nearest first, wherever the reader has got to by then.
    for (const waiting = new Set(this.figures.filter((f) => !f.isFolded)); waiting.size; ) {
      await new Promise((resume) => setTimeout(resume));
      if (turn !== this.turn) return;
      const figure = [...waiting].reduce((a, b) => (b.distance < a.distance ? b : a));
      waiting.delete(figure);
      if (figure.ofAllModels) this.comparison ??= await unpack("comparison");
      await figure.show(view, (figure.ofAllModels ? this.comparison : this.loaded).figures);
      figure.node.ariaBusy = turn !== this.turn;
    }
    if (turn !== this.turn) return;
    this.place.arrive();
    document.body.dataset.state = "ready";
  }
}

/** Open what hides a node. A whole part of the page is opened too. */
function unfold(node) {
  const inner = node.matches("section") ? (node.querySelector(".fold") ?? node) : node;
  for (let box = inner.closest("details"); box; box = box.parentElement.closest("details")) {
    box.open = true;
  }
}

function fail(error) {
  document.body.dataset.state = "failed";
  byId("failure").textContent = `This browser could not draw the charts: ${error}`;
  byId("failure").hidden = false;
  console.error(error);
}

unpack("study")
  .then((study) => new Page(study))
  .catch(fail);
