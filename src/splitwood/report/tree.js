
// The tree to explore, which follows report.js. report/nodes.py describes the data.
// Its texts only ever become text nodes, never markup.
const data = JSON.parse(byId("data").textContent);
const nodes = data.nodes;
const GAP = 30, SPACE = 6, MARGIN = 12, PANEL = 322, LEAST_ZOOM = 0.7;
const view = { zoom: 1, selected: nodes[0], shown: [], lit: new Set(), matches: [], width: 0, height: 0 };

// A node's id is its number in the model, some of whose nodes aren't here. The root is its own parent.
const numbered = new Map(nodes.map((node) => [node.id, node]));
for (const node of nodes) {
  const parent = numbered.get(node.parent);
  Object.assign(node, { parent, children: [], depth: node.id && parent.depth + 1 });
  if (node.id) parent.children.push(node);
}

const painted = (style) => make("i", { style });
const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
const percent = (share) => `${(100 * share).toFixed(1)}%`;

function pathTo(node) {
  const path = [node];
  while (path.at(-1).id) path.push(path.at(-1).parent);
  return path.reverse();
}

// A browser would break a date at its hyphens.
const prose = (text) => text.split(/(\d{4}-\d\d-\d\d)/).map((part, place) => (place % 2 ? make("time", {}, part) : part));
// A later condition on a column already holds the earlier ones.
const ruleOf = (node) => [...new Map(pathTo(node).slice(1).map((step) => step.rule)).values()];

// The tree

function listShown() {
  view.shown = [];
  for (const waiting = [nodes[0]]; waiting.length; ) {
    const node = waiting.pop();
    view.shown.push(node);
    if (node.open) node.children.toReversed().forEach((child) => waiting.push(child));
  }
}

// Packs each subtree against the one above. A contour has the top and bottom of each depth, the deepest first.
function layOut() {
  const widths = [];
  for (const node of view.shown.toReversed()) {
    widths[node.depth] = Math.max(widths[node.depth] ?? 0, node.card.offsetWidth);
    let contour = [];
    for (const child of node.open ? node.children : []) {
      const own = child.contour, shared = Math.min(own.length, contour.length);
      child.offset = shared ? -Infinity : 0;
      for (let at = 1; at <= shared; at++) child.offset = Math.max(child.offset, contour.at(-at)[1] + SPACE - own.at(-at)[0]);
      own.forEach((ends) => ends.forEach((_, side) => (ends[side] += child.offset)));
      for (let at = 1; at <= shared; at++) [own.at(-at)[0], contour.at(-at)[1]] = [contour.at(-at)[0], own.at(-at)[1]];
      if (own.length > contour.length) contour = own;
      child.contour = null;
    }
    const middle = node.open ? node.children.at(-1).offset / 2 : 0;
    if (node.open) node.children.forEach((child) => (child.offset -= middle));
    contour.forEach((ends) => ends.forEach((_, side) => (ends[side] -= middle)));
    node.height = node.card.offsetHeight;
    node.contour = [...contour, [-node.height / 2, node.height / 2]];
  }
  const [top, bottom] = [Math.min(...nodes[0].contour.map(([end]) => end)), Math.max(...nodes[0].contour.map(([, end]) => end))];
  for (const node of view.shown) {
    node.width = widths[node.depth] + 1;
    node.x = node.id ? node.parent.x + node.parent.width + GAP : MARGIN;
    node.y = node.id ? node.parent.y + node.offset : MARGIN - top;
  }
  view.width = widths.reduce((sum, width) => sum + width + 1 + GAP, 0) - GAP + 3 * MARGIN;
  view.height = bottom - top + 2 * MARGIN;
}

function cardOf(node) {
  const stripes = node.bar.map(([start, end, colour]) =>
    painted(`left:${100 * start}%;width:${100 * (end - start)}%;background:${colour}`));
  const card = make("div", { id: `node-${node.id}`, role: "treeitem", ariaLevel: node.depth + 1 },
    make("div", { className: "condition" }, ...prose(node.condition || "All rows")),
    make("div", { className: "heading" }, make("b", {}, node.heading), make("span", {}, node.figure)),
    make("div", { className: "bar" }, ...stripes),
    ...node.lines.map((line) => make("div", { className: "lines" }, line)));
  card.style = `--colour:${node.colour}`;
  if (node.tests) card.append(make("span", { className: "toggle", ariaHidden: true }));
  card.node = node;
  return card;
}

function branchTo(node) {
  const parent = node.parent, path = document.createElementNS(byId("branches").namespaceURI, "path");
  const start = parent.x + parent.width, bend = (start + node.x) / 2, from = parent.y, to = node.y;
  path.setAttribute("d", `M${start},${from}C${bend},${from} ${bend},${to} ${node.x},${to}`);
  path.style.setProperty("--colour", node.colour);
  path.setAttribute("stroke-width", 1.5 + (13 * node.weight) / nodes[0].weight);
  path.classList.toggle("lit", view.lit.has(node));
  return path;
}

function draw() {
  listShown();
  const cards = new DocumentFragment(), branches = new DocumentFragment(), matches = new Set(view.matches);
  for (const node of view.shown) {
    const card = (node.card ??= cardOf(node));
    card.className = ["node", !node.tests && "leaf", view.lit.has(node) && "lit", matches.has(node) && "match"].filter(Boolean).join(" ");
    card.style.width = "";
    if (node.tests) [card.ariaExpanded, card.lastChild.textContent] = [node.open, node.open ? "−" : "+"];
    cards.append(card);
  }
  byId("tree").replaceChildren(cards);
  layOut();
  for (const node of view.shown) {
    Object.assign(node.card.style, { left: `${node.x}px`, top: `${node.y - node.height / 2}px`, width: `${node.width}px` });
    if (node.id) branches.append(branchTo(node));
  }
  byId("branches").replaceChildren(branches);
  setZoom(view.zoom);
}

function setZoom(zoom) {
  const port = byId("viewport"), ratio = (zoom = Math.min(Math.max(zoom, 0.05), 2.5)) / view.zoom;
  const x = (port.scrollLeft + port.clientWidth / 2) * ratio, y = (port.scrollTop + port.clientHeight / 2) * ratio;
  view.zoom = zoom;
  byId("canvas").style = `width:${view.width}px;height:${view.height}px;transform:scale(${zoom})`;
  byId("extent").style = `width:${view.width * zoom}px;height:${view.height * zoom}px`;
  port.scrollTo(x - port.clientWidth / 2, y - port.clientHeight / 2);
}

function fit() {
  const port = byId("viewport");
  setZoom(Math.min(1, port.clientWidth / view.width, port.clientHeight / view.height));
}

// The frame grows to hold the tree as it first is. The details wait for a click if they would crowd it.
function start() {
  draw();
  const port = byId("viewport"), room = port.parentElement.clientWidth - 2;
  byId("details").hidden = room - PANEL < 0.9 * view.width;
  const across = (room - PANEL * !byId("details").hidden) / view.width, down = (innerHeight - 40) / view.height;
  const zoom = Math.max(Math.min(1, across, Math.max(down, 0.85)), onPhone.matches ? LEAST_ZOOM : 0.5);
  port.style.height = `${Math.max(Math.min(Math.ceil(view.height * zoom) + 4, onPhone.matches ? 0.6 * innerHeight : 1800), 320)}px`;
  setZoom(zoom);
  select(nodes[0]);
}

// Scrolls only the tree's own frame, so that the page stays where it is.
function bringIntoView(node) {
  const port = byId("viewport"), frame = port.getBoundingClientRect(), card = node.card.getBoundingClientRect();
  if (card.left < frame.left || card.right > frame.right) port.scrollLeft += (card.left + card.right - frame.left - frame.right) / 2;
  if (card.top < frame.top || card.bottom > frame.bottom) port.scrollTop += (card.top + card.bottom - frame.top - frame.bottom) / 2;
}

function select(node, takesFocus = false) {
  if (takesFocus || node.id) byId("details").hidden = false;
  const old = view.selected.card;
  if (old) Object.assign(old, { ariaSelected: false }).removeAttribute("tabindex");
  view.selected = node;
  Object.assign(node.card, { ariaSelected: true, tabIndex: 0 });
  if (takesFocus) node.card.focus({ preventScroll: true });
  bringIntoView(node);
  describe(node);
}

function reveal(...targets) {
  for (const target of targets) pathTo(target).slice(0, -1).forEach((node) => (node.open = true));
  draw();
  select(targets[0]);
}

function toggle(node) {
  if (node.tests) node.open = !node.open;
  draw();
  select(node, true);
}

function describe(node) {
  const rule = ruleOf(node), row = (...cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
  const parts = [
    make("h3", {}, `${node.tests ? "Node" : "Leaf"} ${node.id}: ${node.heading} ${node.figure}`),
    ...node.lines.map((line) => make("p", { className: "note" }, line)),
    ...(node.isCut ? [make("p", { className: "note" }, "The model has a split here that isn't shown.")] : []),
    make("h3", {}, "Rule"),
    make("ul", {}, ...(rule.length ? rule : ["All rows"]).map((text) => make("li", {}, ...prose(text)))),
  ];
  if (data.classes) {
    const rows = likeliest(node.value, data.classesListed).map(([name, share]) => row(name, percent(share), painted(`width:${100 * share}%`)));
    parts.push(make("h3", {}, "Classes"), make("table", { className: "bars" }, ...rows));
  }
  if (node.competitors) {
    const rows = node.competitors.map(([name, score, split]) =>
      make("li", {}, make("b", {}, `${name}: ${score}`), make("p", { className: "note" }, split)));
    parts.push(make("h3", {}, "Best and competing splits, on this table"), make("ul", { id: "competitors" }, ...rows));
  }
  byId("details").replaceChildren(...parts);
}

const likeliest = (shares, most) =>
  shares.map((share, place) => [data.classes[place], share]).sort((a, b) => b[1] - a[1]).slice(0, most);

byId("tree").addEventListener("click", ({ target }) => {
  const node = target.closest(".node")?.node;
  if (node) target.matches(".toggle") ? toggle(node) : select(node, true);
});

byId("tree").addEventListener("keydown", (event) => {
  const node = view.selected, place = view.shown.indexOf(node), go = (next) => next && select(next, true);
  const action = {
    ArrowDown: () => go(view.shown[place + 1]),
    ArrowUp: () => go(view.shown[place - 1]),
    ArrowRight: () => (node.open ? go(node.children[0]) : toggle(node)),
    ArrowLeft: () => (node.open ? toggle(node) : go(node.parent)),
    Home: () => go(nodes[0]),
    End: () => go(view.shown.at(-1)),
    Enter: () => toggle(node),
    " ": () => toggle(node),
    "+": () => setZoom(view.zoom * 1.25),
    "-": () => setZoom(view.zoom / 1.25),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});

// A finger pans by scrolling.
byId("viewport").addEventListener("pointermove", (event) => {
  const isOnCanvas = event.target !== event.currentTarget;
  if (event.pointerType === "mouse" && event.buttons === 1 && isOnCanvas) event.currentTarget.scrollBy(-event.movementX, -event.movementY);
});

byId("viewport").addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  setZoom(view.zoom * Math.exp(-Math.sign(event.deltaY) / 10));
}, { passive: false });

byId("zoom-in").onclick = () => setZoom(view.zoom * 1.25);
byId("zoom-out").onclick = () => setZoom(view.zoom / 1.25);
byId("fit").onclick = fit;
for (const id of ["fold", "unfold"]) {
  byId(id).onclick = () => {
    nodes.forEach((node) => (node.open = Boolean(node.tests) && (id === "unfold" || !node.id)));
    reveal(nodes[0]);
  };
}

// Search

function showMatch(place) {
  const total = view.matches.length;
  byId("found").value = total ? `${place + 1} of ${count(total)}; Enter for the next` : byId("search").value && "No match";
  total ? reveal(view.matches[place]) : draw();
}

byId("search").addEventListener("input", ({ target }) => {
  const wanted = target.value.trim().toLowerCase();
  const textOf = (node) => `${node.condition} ${node.rule?.[1] ?? ""} ${node.tests ? "" : data.classes?.[decide(node.value)] ?? node.heading}`.toLowerCase();
  view.matches = nodes.filter((node) => wanted && (textOf(node).includes(wanted) || wanted === `#${node.id}`));
  showMatch(0);
});

byId("search").addEventListener("keydown", ({ key }) => {
  if (key === "Enter") showMatch((view.matches.indexOf(view.selected) + 1) % view.matches.length);
});

// A typed row

// Tests a value against a region, as model/regions.py defines one. A new category's code is -1.
function holds({ ends, categories = [], others = false, missing = false }, value, kind) {
  if (Number.isNaN(value)) return missing;
  if (kind === "category") return categories.includes(value) !== others;
  if (kind === "ordered" && value < 0) return others;
  return Boolean(ends) && (ends[0] === null || value > ends[0]) && (ends[1] === null || value <= ends[1]);
}

// Returns the nodes at which the row ends, each with its fraction of the row, the heaviest path first.
function walk(row) {
  const ends = [];
  for (const waiting = [[nodes[0], 1]]; waiting.length; ) {
    const [node, share] = waiting.pop();
    const isOnId = node.tests && !data.columns[node.tests[0][0]];
    const branch = (isOnId ? [] : node.tests ?? [])
      .map(([feature, regions]) => regions.findIndex((region) => holds(region, row[feature], data.columns[feature].kind)))
      .find((place) => place >= 0);
    if (branch !== undefined) waiting.push([node.children[branch], share]);
    else if (node.shared && Number.isNaN(row[node.tests[0][0]])) {
      const lightestFirst = node.children.toSorted((a, b) => a.weight - b.weight || b.id - a.id);
      const total = node.children.reduce((sum, child) => sum + child.weight, 0);
      lightestFirst.forEach((child) => waiting.push([child, (share * child.weight) / total]));
    } else ends.push([node, share]);
  }
  return ends;
}

function decide(shares) {
  const [event, threshold, utilities] = data.decision;
  if (threshold !== null) return shares[event] >= threshold - data.tie ? event : 1 - event;
  const expected = shares.map((share, predicted) => (utilities ? shares.reduce((sum, one, actual) => sum + one * utilities[actual][predicted], 0) : share));
  return expected.findIndex((utility) => utility >= Math.max(...expected) - data.tie);
}

// Like the command line, it forgives stray spaces and letter case, and says so in `notices`.
function readField({ value }, { name, kind, codes, choices, hasUnnamed, holdsNumbers, keepsCase, missing, newCode }, notices) {
  if (value === "") return NaN;
  if (kind === "number" || kind === "date") {
    const number = kind === "date" ? Date.parse(`${value}Z`) / 1000 : Number(value);
    if (missing.includes(number)) notices.push(`“${value}” means that ${name} is missing.`);
    return missing.includes(number) ? NaN : number;
  }
  const known = new Map(codes);
  const loose = (text) => (holdsNumbers ? Number(text) : keepsCase ? text.trim() : text.trim().toLowerCase());
  const category = known.has(value) ? value : choices.find((one) => loose(one) === loose(value));
  const unknown = hasUnnamed ? `isn't a category of ${name} that this page names, so it is taken as new` : `is a new category of ${name}`;
  if (category !== value) notices.push(category === undefined ? `“${value}” ${unknown}.` : `“${value}” is read as “${category}”.`);
  return category === undefined ? newCode : known.get(category) ?? NaN;
}

function answer() {
  const notices = [];
  const fields = Object.entries(data.columns).map(([feature, column]) => [feature, readField(byId(`field-${feature}`), column, notices)]);
  const ends = walk(Object.fromEntries(fields)), [first] = ends[0];
  if (ends.flatMap(([node]) => pathTo(node)).some((node) => node.isCut) || (first.tests && data.withheld)) {
    notices.push("The model has splits on the way that this page can't follow, so its own answer may differ.");
  }
  view.lit = new Set(ends.flatMap(([node]) => pathTo(node)));
  reveal(...ends.map(([node]) => node));
  const value = first.value.map((_, place) => ends.reduce((sum, [node, share]) => sum + share * node.value[place], 0));
  const shares = data.classes && likeliest(value, 4).map(([name, share]) => `${name} ${percent(share)}`).join(", ");
  const text = data.classes ? `${data.classes[decide(value)]} (${shares})` : first.heading;
  const claim = data.isStep ? `adds ${[text, ...first.lines.filter((line) => line.includes(": "))].join(", ")} to the model's raw score` : `predicts ${text}${data.perUnit}`;
  byId("answer").value = [`The tree ${claim}, ${ends.length > 1 ? `blending ${ends.length} leaves` : `at node ${first.id}`}.`, ...notices].join(" ");
}

for (const [feature, { name, kind, choices: categories }] of Object.entries(data.columns)) {
  const type = { number: "number", date: "datetime-local" }[kind] ?? "text";
  const field = make("input", { id: `field-${feature}`, type, step: kind === "date" ? 1 : "any" });
  const choices = make("datalist", { id: `categories-${feature}` }, ...categories.slice(0, 1000).map((value) => make("option", { value })));
  if (categories.length) field.setAttribute("list", choices.id);
  byId("fields").append(make("label", {}, name, field), choices);
}
byId("row").hidden = !Object.keys(data.columns).length;
byId("row").addEventListener("input", answer);
byId("row").addEventListener("submit", (event) => event.preventDefault());

// A segment's number leads to its leaf.
for (const cell of document.querySelectorAll("td.leaf")) {
  const leaf = numbered.get(Number(cell.textContent));
  const onclick = () => {
    explore();
    reveal(leaf);
    leaf.card.focus();
  };
  addButton(cell, { onclick, ariaLabel: `Show leaf ${leaf.id} in the tree` });
}

function explore() {
  if (byId("explore").classList.contains("live")) return;
  byId("explore").classList.add("live");
  start();
}

// A phone starts with the outline, which needs no panning.
addMore(byId("outline"), () => byId("outline").querySelectorAll(".deep"), "more branch", "more branches");
byId("static").append(make("button", { id: "to-live", onclick: explore }, "Explore the tree"));
if (!onPhone.matches) explore();
