
// The tree to fold, zoom and search, which the report and the editor share. report/tree_view.py describes a node.
// The page that uses it calls `setNodes`, and defines `describe(node)` to fill the details of the selected one.
const GAP = 30, SPACE = 6, MARGIN = 12;
const view = { zoom: 1, selected: null, shown: [], lit: new Set(), matches: [], width: 0, height: 0 };
let nodes = [], numbered = new Map();

// A node's id is its number in the model, some of whose nodes may not be here. The root is its own parent.
function setNodes(described) {
  nodes = described;
  numbered = new Map(nodes.map((node) => [node.id, node]));
  for (const node of nodes) {
    const parent = numbered.get(node.parent);
    Object.assign(node, { parent, children: [], depth: node.id && parent.depth + 1 });
    if (node.id) parent.children.push(node);
  }
  Object.assign(view, { selected: nodes[0], matches: [] });
}

const painted = (style) => make("i", { style });
const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

function pathTo(node) {
  const path = [node];
  while (path.at(-1).id) path.push(path.at(-1).parent);
  return path.reverse();
}

// A browser would break a date at its hyphens.
const prose = (text) => text.split(/(\d{4}-\d\d-\d\d)/).map((part, place) => (place % 2 ? make("time", {}, part) : part));
// A later condition on a column already holds the earlier ones.
const ruleOf = (node) => [...new Map(pathTo(node).slice(1).map((step) => step.rule)).values()];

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
  if (node.isSplit) card.append(make("span", { className: "toggle", ariaHidden: true }));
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
    card.className = ["node", !node.isSplit && "leaf", view.lit.has(node) && "lit", matches.has(node) && "match"].filter(Boolean).join(" ");
    card.style.width = "";
    if (node.isSplit) [card.ariaExpanded, card.lastChild.textContent] = [node.open, node.open ? "−" : "+"];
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
  if (node.isSplit) node.open = !node.open;
  draw();
  select(node, true);
}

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
    nodes.forEach((node) => (node.open = Boolean(node.isSplit) && (id === "unfold" || !node.id)));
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
  const textOf = (node) => `${node.condition} ${node.rule?.[1] ?? ""} ${node.answer ?? ""}`.toLowerCase();
  view.matches = nodes.filter((node) => wanted && (textOf(node).includes(wanted) || wanted === `#${node.id}`));
  showMatch(0);
});

byId("search").addEventListener("keydown", ({ key }) => {
  if (key === "Enter") showMatch((view.matches.indexOf(view.selected) + 1) % view.matches.length);
});
