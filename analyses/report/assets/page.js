// The controls, and redrawing the page when they change.

const control = (name) => document.getElementById(name);

async function start() {
  const study = await unpack("study");
  const stimuli = new Stimuli(study.stimuli);
  const figures = study.figures.map((description) => new Figure(description, chooseTask));
  let loaded = { index: null }; // one model at a time, so that many models need no more memory
  let turn = 0;
  let drawing = Promise.resolve();

  // Options are read by position, since a name may hold anything.
  function state() {
    const model = study.models[control("model").selectedIndex];
    return {
      model,
      layer: model.layers[control("layer").selectedIndex],
      format: study.formats[control("format").selectedIndex],
      task: study.tasks[control("task").selectedIndex - 1] ?? null,
    };
  }

  function chooseTask(task) {
    control("task").selectedIndex = task === state().task ? 0 : study.tasks.indexOf(task) + 1;
    update();
  }

  function listLayers() {
    const model = study.models[control("model").selectedIndex];
    const suffix = model.standIn ? " (stand-in)" : " (paper)";
    const option = (layer) =>
      new Option(layer + (layer === model.layer ? suffix : ""), layer, false, layer === model.layer);
    control("layer").replaceChildren(...model.layers.map(option));
  }

  async function redraw(mine) {
    if (mine !== turn) return;
    const now = state();
    const index = control("model").selectedIndex;
    if (loaded.index !== index) loaded = { index, ...(await unpack(`model-${index}`)) };
    for (const node of document.querySelectorAll("[data-format]")) {
      node.hidden = Number(node.dataset.format) !== study.formats.indexOf(now.format);
    }
    stimuli.show(now, loaded.tokens);
    for (const figure of [...figures].sort((a, b) => b.onScreen - a.onScreen)) {
      await figure.show(now, loaded.figures);
      figure.node.ariaBusy = mine !== turn;
      await new Promise((resume) => setTimeout(resume));
      if (mine !== turn) return;
    }
    document.body.dataset.state = "ready";
  }

  function update() {
    const mine = ++turn;
    document.body.dataset.state = "drawing";
    for (const figure of figures) figure.node.ariaBusy = true;
    drawing = drawing.then(() => redraw(mine)).catch(fail);
  }

  control("model").addEventListener("change", ({ target }) => {
    listLayers();
    const findings = document.querySelectorAll(`[data-model="${target.selectedIndex}"]`);
    for (const details of findings) details.open = true;
  });
  control("controls").addEventListener("change", update);
  let width = window.innerWidth;
  let waiting;
  window.addEventListener("resize", () => {
    clearTimeout(waiting);
    waiting = setTimeout(() => {
      if (window.innerWidth !== width) update(); // phones change their height while scrolling
      width = window.innerWidth;
    }, 300);
  });
  listLayers();
  update();
}

function fail(error) {
  document.body.dataset.state = "failed";
  control("failure").textContent = `This browser could not draw the charts: ${error}`;
  control("failure").hidden = false;
  console.error(error);
}

start().catch(fail);
