// The view (model, layer, format and task) and its form in the page's address.

/** The model's stored layer that is nearest, and the deeper of two. */
function nearestLayer(model, wanted) {
  const away = (layer) => Math.abs(layer - wanted);
  return model.layers.reduce((best, layer) => (away(layer) <= away(best) ? layer : best));
}

/** `at` is the id of a part of the page. */
function addressOf({ model, layer, format, task }, at) {
  const entries = Object.entries({ model: model.name, layer, format, task, at });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== null))}`;
}

/** What an address asks for, and a sentence on each thing that this report lacks. */
function readAddress(hash, study) {
  const asked = new URLSearchParams(/^#[^=]+$/.test(hash) ? `at=${hash.slice(1)}` : hash.slice(1));
  const lacking = [];
  const oneOf = (key, names, otherwise, instead = otherwise, noun = key) => {
    const name = asked.get(key);
    if (name === null || names.includes(name)) return name ?? otherwise;
    lacking.push(`This report has no ${noun} “${name}”, so it shows ${instead}.`);
    return otherwise;
  };
  const names = study.models.map(({ name }) => name);
  const model = study.models[names.indexOf(oneOf("model", names, names[0]))];
  const wanted = Number.parseFloat(asked.get("layer"));
  const layer = Number.isFinite(wanted) ? nearestLayer(model, wanted) : model.layer;
  if (asked.has("layer") && asked.get("layer") !== String(layer)) {
    const missing = `no layer “${asked.get("layer")}” of ${model.name}`;
    lacking.push(`This report has ${missing}, so it shows layer ${layer}.`);
  }
  const format = oneOf("format", study.formats, study.formats[0]);
  const task = oneOf("task", study.tasks, null, "all tasks");
  const parts = [...document.querySelectorAll("main [id]")].filter((n) => !n.closest("[hidden]"));
  const at = oneOf("at", parts.map(({ id }) => id), null, "its beginning", "part");
  return { view: { model, layer, format, task }, at, lacking: lacking.join(" ") };
}
