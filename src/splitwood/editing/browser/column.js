
// One column at a node: the target's rate along it, and the split that is being tried. column_view.py has the data.
const CHART = { width: 444, height: 190, left: 46, right: 10, top: 16, rates: 116, rows: 168 };
const MOST_CATEGORIES_SHOWN = 200;
const askPreview = latestOnly("preview");

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("branches").namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}

const cells = (tag, texts) => texts.map((text) => make(tag, {}, text));
const options = (pairs) => pairs.map(([value, text]) => make("option", { value }, text));

// Two rows of headings: training and validation, and under each its rows and its rate.
function sideBySide(first, rate, hasValidation, last = []) {
  const sides = ["Training", "Validation"].slice(0, 1 + hasValidation);
  return make("thead", {},
    make("tr", {}, make("td", {}), ...sides.map((side) => make("th", { colSpan: 2 }, side))),
    make("tr", {}, ...cells("th", [first, ...sides.flatMap(() => ["Rows", rate]), ...last])));
}

function showColumn(node, feature, column) {
  const trial = { node, feature, column, missing: null };
  const part = column.kind === "category" ? categoriesPart(trial) : thresholdsPart(trial);
  if (column.missingBranch !== null) trial.missing = column.missingBranch < knownBranches(trial) ? column.missingBranch : "own";
  const form = make("form", { noValidate: true },
    make("h3", {}, `${column.rate} by ${columnName(feature)}`), ...part, make("div", { id: "missing-part" }),
    make("div", { id: "preview", ariaLive: "polite" }),
    make("div", { className: "tools" }, make("button", { id: "apply", className: "primary" }), make("span", { id: "effect", className: "note" })));
  form.onsubmit = (event) => {
    event.preventDefault();
    change("edit", requestFor(trial));
  };
  byId("column").replaceChildren(form);
  tryOut(trial);
}

// The groups that have a category, in the order of their numbers.
function groupsOf({ column }) {
  const groups = [];
  column.categories.forEach(({ name, branch }) => (groups[branch] ??= []).push(name));
  return groups;
}

const knownBranches = (trial) => (trial.column.categories ? groupsOf(trial).filter(Boolean).length : trial.column.thresholds.length + 1);

function requestFor(trial) {
  const { node, feature, column } = trial;
  let at = column.thresholds?.map((one) => one.at), missing = trial.missing;
  if (column.categories) {
    const groups = groupsOf(trial);
    at = groups.filter(Boolean);
    if (typeof missing === "number") missing = groups[missing] ? at.indexOf(groups[missing]) : "own";
  } else if (typeof missing === "number") missing = Math.min(missing, at.length);
  const isMove = node.feature === feature && knownBranches(trial) + (missing === "own") === node.children.length;
  return { kind: isMove ? "move" : "split", node: node.id, feature, at, missing };
}

function tryOut(trial) {
  const request = requestFor(trial), preview = byId("preview"), isMove = request.kind === "move";
  showMissing(trial);
  byId("apply").textContent = isMove ? "Move the split" : trial.node.isSplit ? "Replace the split" : "Split";
  byId("effect").textContent = isMove ? "What is beneath it stays." : trial.node.isSplit ? "What is beneath it is removed." : "";
  preview.className = "stale";
  const fill = (...parts) => Object.assign(preview, { className: "" }).replaceChildren(...parts);
  if (knownBranches(trial) + (request.missing === "own") < 2) {
    return fill(make("p", { className: "note" }, "A split needs two branches."));
  }
  askPreview(request, ({ rate, branches, score, notes }) => fill(
    make("table", {}, sideBySide("Branch", rate, branches[0].length > 3), make("tbody", {}, ...branches.map(([condition, ...figures], at) =>
      make("tr", {}, ...cells("td", [`${at + 1}. ${condition}`, ...figures]))))),
    make("p", {}, `The tree's ${score.name} would be ${score.training} in training`,
      ...(score.validation ? [` and ${score.validation} in validation (`, changeOf(score), ")."] : ["."])),
    ...notes.map((note) => make("p", { className: "worse" }, note)),
  ), (text) => fill(make("p", { className: "error" }, text)));
}

function showMissing(trial) {
  const { training, validation } = trial.column, rows = training.rows.at(-1);
  if (byId("missing") === document.activeElement || (!rows && trial.missing === null && !validation?.rows.at(-1))) return;
  const numbers = trial.column.categories ? Object.keys(groupsOf(trial)).map(Number) : [...Array(knownBranches(trial)).keys()];
  const choices = [...(trial.missing === null ? [["", rows ? "the best branch" : "the largest branch"]] : []), ...numbers.map((one) => [one, `branch ${one + 1}`]), ["own", "their own branch"]];
  const select = make("select", { id: "missing" }, ...options(choices));
  select.value = requestFor(trial).missing === "own" ? "own" : Math.min(trial.missing ?? NaN, numbers.at(-1));
  if (select.selectedIndex < 0) select.selectedIndex = 0;
  select.onchange = () => {
    trial.missing = select.value === "own" ? "own" : select.value === "" ? null : Number(select.value);
    tryOut(trial);
  };
  const figures = rows ? `${count(rows)} in training, at ${training.texts.at(-1)}` : "none in training";
  byId("missing-part").replaceChildren(make("div", { className: "tools" }, make("label", {}, `Missing values (${figures}) take`, select)));
}

// Categories

function categoriesPart(trial) {
  const { categories, training, validation } = trial.column, sides = [training, validation].filter(Boolean);
  const shown = categories.filter(({ code }) => training.rows[code]).sort((a, b) => training.rows[b.code] - training.rows[a.code]);
  const hidden = shown.splice(MOST_CATEGORIES_SHOWN).length, rates = shown.map(({ code }) => training.rates[code]);
  const least = Math.min(0, ...rates), span = Math.max(...rates) - least || 1, selects = [];
  // There is always one empty branch to move a category to.
  const offer = () => {
    const numbers = [...Array(groupsOf(trial).length + 1).keys()];
    selects.forEach(([select, { branch }]) => {
      if (select.length !== numbers.length) select.replaceChildren(...options(numbers.map((one) => [one, one + 1])));
      select.value = branch;
    });
  };
  const rows = shown.sort((a, b) => training.rates[b.code] - training.rates[a.code]).map((category) => {
    const { code, label } = category, select = make("select", { ariaLabel: `Branch of ${label}` });
    select.onchange = () => {
      category.branch = Number(select.value);
      offer();
      tryOut(trial);
    };
    selects.push([select, category]);
    const bar = make("div", { className: "bar" }, painted(`width:${(100 * (training.rates[code] - least)) / span}%`));
    return make("tr", {}, ...cells("td", [label, ...sides.flatMap((side) => [count(side.rows[code]), side.texts[code]]), bar, select]));
  });
  offer();
  const table = make("table", {}, sideBySide("Category", trial.column.rate.split(" ")[0], Boolean(validation), ["", "Branch"]), make("tbody", {}, ...rows));
  return [make("div", { id: "categories" }, table), make("p", { className: "note" }, hidden ? `${count(hidden)} rarer categories keep their branches.` : "")];
}

// Thresholds. The axis gives each stop the same room, so that a skewed column is spread out.

const chartX = (column, place) => CHART.left + ((CHART.width - CHART.left - CHART.right) * place) / (column.stops.length + 1);

// Returns a value's place on the axis, on which the stops are at 1, 2 and so on.
function placeOf({ stops }, value) {
  const next = stops.findIndex((stop) => stop.value >= value);
  if (next < 0) return stops.length + 0.5;
  if (!next) return stops[0].value === value ? 1 : 0.5;
  return next + (value - stops[next - 1].value) / (stops[next].value - stops[next - 1].value);
}

function chartOf(column) {
  const { stops, binWidth, training, validation } = column, bins = [...training.rows.keys()].slice(0, -1);
  const ends = (bin) => [bin * binWidth, Math.min((bin + 1) * binWidth, stops.length + 1)].map((place) => chartX(column, place));
  const points = (side) => bins.filter((bin) => side?.rows[bin]).map((bin) => ({ bin, rate: side.rates[bin], text: side.texts[bin], rows: side.rows[bin] }));
  const all = [...points(training), ...points(validation)].sort((a, b) => a.rate - b.rate), [low, high] = [all[0], all.at(-1)];
  const x = ({ bin }) => (ends(bin)[0] + ends(bin)[1]) / 2;
  const y = ({ rate }) => CHART.rates - ((CHART.rates - CHART.top) * (rate - low.rate)) / (high.rate - low.rate || 1);
  const dots = (side, name) => points(side).map((point) =>
    svg("circle", { class: name, cx: x(point), cy: y(point), r: 3 }, svg("title", {}, `${name}: ${point.text} of ${count(point.rows)} rows`)));
  const tallest = Math.max(...bins.map((bin) => training.rows[bin])), longest = Math.max(...stops.map(({ label }) => label.length));
  const step = Math.ceil(stops.length / Math.min(7, Math.floor(52 / (longest + 2)) || 1));
  const text = (left, top, anchor, words) => svg("text", { x: left, y: top, "text-anchor": anchor }, words);
  return svg("svg", { id: "chart", viewBox: `0 0 ${CHART.width} ${CHART.height}`, role: "group", "aria-label": "The rate along the column" },
    ...[low, high].flatMap((point) => [
      svg("line", { class: "grid", x1: CHART.left, x2: CHART.width - CHART.right, y1: y(point), y2: y(point) }), text(CHART.left - 4, y(point) + 4, "end", point.text)]),
    ...points(training).map(({ bin, rows }) => {
      const [left, right] = ends(bin), height = (36 * rows) / tallest;
      return svg("rect", { class: "rows", x: left + 0.5, width: right - left - 1, y: CHART.rows - height, height });
    }),
    text(CHART.left - 4, CHART.rows, "end", "rows"),
    ...stops.flatMap(({ label }, at) => (at % step === step >> 1 ? [text(chartX(column, at + 1), CHART.rows + 15, "middle", label.slice(0, 24))] : [])),
    svg("polyline", { class: "training", points: points(training).map((point) => `${x(point)},${y(point)}`).join(" ") }),
    ...dots(training, "training"), ...dots(validation, "validation"));
}

function thresholdsPart(trial) {
  const { column } = trial, { stops, thresholds, kind } = column;
  if (!stops.length) return [make("p", { className: "note" }, "This node's rows don't have two different values of it.")];
  const chart = chartOf(column), handles = svg("g", {}), fields = make("div", { className: "tools" });
  chart.append(handles);

  const controlsFor = (threshold, number) => {
    const name = `Threshold ${number + 1}`;
    const handle = svg("g", { class: "handle", tabindex: 0, role: "slider", "aria-label": name, "aria-valuemin": 1, "aria-valuemax": stops.length },
      svg("rect", { x: -9, width: 18, height: CHART.rows }), svg("line", { y1: 7, y2: CHART.rows }), svg("circle", { cy: 7, r: 6 }));
    const field = kind === "ordered" ? make("select", {}, ...options(stops.map(({ at, label }) => [at, label])))
      : make("input", kind === "number" ? { type: "number", step: "any" } : { type: "text", size: 12 });
    Object.assign(field, { className: "threshold", ariaLabel: `${name}, typed`, value: threshold.at });
    const place = () => {
      const at = placeOf(column, threshold.value);
      handle.setAttribute("transform", `translate(${chartX(column, at)})`);
      Object.assign(handle, { ariaValueNow: at, ariaValueText: threshold.label });
    };
    const snap = (at) => {
      const stop = stops[Math.min(Math.max(at, 1), stops.length) - 1];
      if (stop.value === threshold.value) return;
      field.value = Object.assign(threshold, stop).at;
      place();
      tryOut(trial);
    };
    field.oninput = () => {
      const value = { number: field.valueAsNumber, date: Date.parse(field.value.replace(" UTC", "").replace(/ (.*)/, "T$1Z")) / 1000 }[kind];
      const typed = { at: kind === "number" && !Number.isNaN(value) ? value : field.value, label: field.value, value: Number.isNaN(value) ? threshold.value : value };
      Object.assign(threshold, kind === "ordered" ? stops[field.selectedIndex] : typed);
      place();
      tryOut(trial);
    };
    handle.onpointerdown = (event) => handle.setPointerCapture(event.pointerId);
    handle.onpointermove = ({ pointerId, clientX }) => {
      const box = chart.getBoundingClientRect(), x = ((clientX - box.left) * CHART.width) / box.width;
      if (handle.hasPointerCapture(pointerId)) snap(Math.round((x - CHART.left) / (chartX(column, 1) - CHART.left)));
    };
    handle.onkeydown = (event) => {
      const at = placeOf(column, threshold.value), before = Math.ceil(at) - 1, after = Math.floor(at) + 1;
      const to = { ArrowLeft: before, ArrowDown: before, ArrowRight: after, ArrowUp: after, PageDown: before - 9, PageUp: after + 9, Home: 1, End: stops.length }[event.key];
      if (to === undefined && event.key !== "Enter") return;
      event.preventDefault();
      to === undefined ? byId("apply").click() : snap(to);
    };
    place();
    handles.append(handle);
    return field;
  };

  const redraw = (focused) => {
    handles.replaceChildren();
    const inputs = thresholds.sort((a, b) => a.value - b.value).map(controlsFor);
    const button = (id, text, edit) => make("button", { id, type: "button", onclick: () => { edit(); redraw(id); tryOut(trial); } }, text);
    // A new threshold goes in the middle of the widest range.
    const add = () => {
      const places = [0, ...thresholds.map(({ value }) => placeOf(column, value)).sort((a, b) => a - b), stops.length + 1];
      const widths = places.slice(1).map((end, at) => end - places[at]), widest = widths.indexOf(Math.max(...widths));
      thresholds.push({ ...stops[Math.min(Math.max(Math.round(places[widest] + widths[widest] / 2), 1), stops.length) - 1] });
    };
    fields.replaceChildren("Up to", ...inputs,
      Object.assign(button("add-threshold", "Add one", add), { disabled: thresholds.length >= stops.length }),
      Object.assign(button("remove-threshold", "Remove one", () => thresholds.pop()), { disabled: !thresholds.length }));
    if (focused) (byId(focused).disabled ? fields.querySelector("button:enabled") : byId(focused))?.focus();
  };
  redraw();
  const keys = ["● training", "○ validation"].slice(0, 1 + Boolean(column.validation)).map((text) => make("span", { className: "key" }, text));
  return [make("p", { className: "note" }, "Drag a threshold, or type it.", ...keys), chart, fields];
}
