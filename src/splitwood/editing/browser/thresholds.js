
// A number's or a date's chart, with thresholds to drag or type. column.js has the trial.
// The axis gives each stop the same room, so that a skewed column is spread out.
const CHART = { width: 444, height: 190, left: 46, right: 10, top: 16, rates: 116, rows: 168 };

function svg(tag, attributes, ...children) {
  const element = document.createElementNS(byId("branches").namespaceURI, tag);
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.append(...children);
  return element;
}

const chartX = (column, place) => CHART.left + ((CHART.width - CHART.left - CHART.right) * place) / (column.stops.length + 1);

// Returns a value's place on the axis, on which the stops are at 1, 2 and so on.
function placeOf({ stops }, value) {
  const same = stops.findIndex(({ between: [low, high] }) => low <= value && value < high);
  if (same >= 0) return same + 1;
  const next = stops.findIndex((stop) => stop.value >= value);
  if (next < 0) return stops.length + 0.5;
  if (!next) return 0.5;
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
      : make("input", kind === "number" ? { type: "number", step: "any" } : { type: "text", size: Math.max(12, threshold.label.length + 2) });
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
