
// The page as a whole: the tree, its scores, and the buttons and keys that act on it.
const READABLE_ZOOM = 0.75;

// Shows the server's tree. A node is known by its path, so that what was selected or unfolded stays so.
function showTree(answer) {
  const isSame = answer.version === tree.version, before = new Map(nodes.map((node) => [node.path, node]));
  tree = answer;
  document.title = byId("title").textContent = tree.title;
  for (const [id, isOn] of [["undo", tree.canUndo], ["redo", tree.canRedo]]) byId(id).ariaDisabled = !isOn;
  byId("saved").textContent = `${tree.isSaved ? "Saved as" : "Not saved to"} ${tree.file}`;
  if (isSame) return;
  showScores();
  showNotes();
  const selected = sessionStorage.getItem("selected") ?? "", hadFocus = document.querySelector(".workbench").contains(document.activeElement);
  setNodes(tree.nodes);
  for (const node of nodes.filter(({ isSplit }) => isSplit)) {
    const old = before.get(node.path);
    if (old) node.open = old.isSplit && node.path !== selected ? old.open : true;
  }
  const nearest = nodes.findLast(({ path }) => !path || `${selected}.`.startsWith(`${path}.`)) ?? nodes[0];
  nodes.forEach((node) => (node.card = cardOf(node)).firstChild.prepend(make("small", {}, `#${node.id}`)));
  pathTo(nearest).slice(0, -1).forEach((node) => (node.open = true));
  draw();
  const port = byId("viewport"), fitting = Math.min(port.clientWidth / view.width, port.clientHeight / view.height);
  if (fitting < view.zoom || view.zoom < 1) setZoom(Math.min(Math.max(fitting, Math.min(view.zoom, READABLE_ZOOM)), 1));
  select(nearest, hadFocus);
}

function showScores() {
  const hasValidation = tree.scores.some(({ validation }) => validation), shown = hasValidation ? 4 : 2;
  const rows = tree.scores.map((score) =>
    make("tr", {}, make("th", { scope: "row" }, score.name), ...cells("td", [score.training, score.validation, changeOf(score)].slice(0, shown - 1))));
  byId("scores").replaceChildren(make("tr", {}, make("td", {}), ...cells("th", ["Training", "Validation", "Last edit"].slice(0, shown - 1))), ...rows);
  byId("caveat").textContent = tree.caveat;
}

function showNotes() {
  const { title, entries, note } = tree.legend;
  const keys = entries.map(([text, colour]) => make("span", {}, painted(`background:${colour}`), text));
  byId("legend").replaceChildren(make("b", {}, title), ...keys, make("span", { className: "note" }, note));
  const lists = { history: tree.history, importances: tree.importances.map((pair) => pair.join(": ")), notes: tree.notes };
  for (const [id, items] of Object.entries(lists)) {
    byId(id).replaceChildren(...cells("li", items));
    byId(id).parentElement.hidden = !items.length;
  }
}

for (const action of ["undo", "redo", "save"]) byId(action).onclick = () => change(action);

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase(), isTyping = event.target.matches("input:not([type=checkbox])");
  const withControl = { s: "save", ...(isTyping ? {} : { z: event.shiftKey ? "redo" : "undo", y: "redo" }) }[key];
  const inTree = {
    e: () => byId("node-title").focus(),
    g: growNode,
    delete: () => view.selected.isSplit && editNode("collapse"),
  }[key];
  let action = null;
  if (event.ctrlKey || event.metaKey) action = withControl && (() => change(withControl));
  else if (byId("tree").contains(event.target)) action = !event.altKey && inTree;
  else if (key === "escape" && byId("details").contains(event.target)) action = () => select(view.selected, true);
  if (!action) return;
  event.preventDefault();
  action();
});

ask("tree").then((answer) => {
  showTree(answer);
  say("Click a node to see its candidate splits, then choose a column.");
}, (error) => say(error.message, true));
