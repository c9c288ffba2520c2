
// The report's tree, which follows tree_view.js. report/nodes.py describes the data.
const data = JSON.parse(byId("data").textContent);
const PANEL = 322, LEAST_ZOOM = 0.7;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
setNodes(data.nodes);
byId("details").ariaLive = "polite";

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
  const text = data.classes ? `${data.classes[first.decision ?? decide(value)]} (${shares})` : first.heading;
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
