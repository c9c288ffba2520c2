
// The selected node's panel: its rule, what can be done to it, and its candidate splits.
const CANDIDATES_SHOWN = 8;
const askNode = latestOnly("node"), askRecurrence = latestOnly("recurrence"), askColumn = latestOnly("column");
// The method and the limits for growing, which hold from node to node and through a reload.
const growth = JSON.parse(sessionStorage.getItem("growth")) ?? { model: null, limits: {} };
let panel = {};

const columnName = (feature) => tree.columns.find(([own]) => own === feature)[1];
const changeOf = ({ change, isBetter }) => make("span", { className: isBetter === null ? "" : isBetter ? "better" : "worse" }, change);
const editNode = (kind, more = {}) => change("edit", { kind, node: view.selected.id, ...more });

// tree_view.js calls this for each node that is selected.
function describe(node) {
  if (panel.node === node) return;
  const own = (panel = { node, feature: null, candidates: null, recurrence: null, showsAll: false }), rule = ruleOf(node);
  sessionStorage.setItem("selected", node.path);
  if (byId("message").className) say("");
  const chooser = make("select", { id: "choose", onchange: () => chooser.value && chooseColumn(Number(chooser.value)) },
    ...options([["", "any column…"], ...tree.columns]));
  byId("details").replaceChildren(
    make("h2", { id: "node-title", tabIndex: -1 }, `${node.isSplit ? "Node" : "Leaf"} ${node.id}: ${node.heading} ${node.figure}`),
    make("p", { className: "note" }, ...prose(rule.join(" and ") || "All rows")),
    make("div", { className: "tools" },
      make("button", { id: "grow", onclick: growNode }, node.isSplit ? "Grow afresh" : "Grow"),
      node.isSplit ? make("button", { id: "collapse", onclick: () => editNode("collapse") }, "Collapse") : decisionField(node)),
    growthFields(),
    make("div", { className: "tools" }, make("label", {}, "Split on", chooser)),
    make("div", { id: "column" }),
    make("div", { id: "candidates" }, make("p", { className: "note" }, "Finding the candidate splits…")));
  byId("details").scrollTop = 0;
  const whileSelected = (show) => (answer) => panel === own && show(answer);
  askNode({ node: node.id }, whileSelected(({ candidates, otherwise }) => {
    Object.assign(own, { candidates, otherwise });
    showCandidates();
    askRecurrence({ node: node.id }, whileSelected((recurrence) => {
      own.recurrence = recurrence;
      showRecurrence();
    }));
  }));
  if (node.isSplit) chooseColumn(node.feature);
}

function chooseColumn(feature, takesFocus = false, event = null) {
  const own = Object.assign(panel, { feature });
  byId("choose").value = feature;
  askColumn({ node: own.node.id, feature, event }, (column) => {
    if (panel !== own) return;
    showColumn(own.node, feature, column);
    showRecurrence();
    if (takesFocus) byId("column").querySelector(".handle, #categories select, #apply").focus({ preventScroll: true });
    if (takesFocus) byId("details").scrollTop = byId("column").offsetTop - 44;
  });
}

function showCandidates() {
  const { candidates, showsAll } = panel, shown = showsAll ? candidates : candidates.slice(0, CANDIDATES_SHOWN);
  const rows = shown.map(({ feature, split, score }) => Object.assign(make("tr", {},
    make("td", {}, make("button", { onclick: () => chooseColumn(feature, true) }, make("b", {}, columnName(feature)), tree.barred.includes(feature) ? " (barred)" : "", make("small", {}, split))),
    ...cells("td", [score, "…"])), { feature }));
  const showAll = () => {
    panel.showsAll = true;
    showCandidates();
    byId("candidates").querySelectorAll("tbody button")[CANDIDATES_SHOWN].focus();
  };
  byId("candidates").replaceChildren(make("h3", {}, "Candidate splits"),
    rows.length ? make("table", {}, make("thead", {}, make("tr", {}, ...cells("th", ["Column", "Score", "Recurs"]))), make("tbody", {}, ...rows))
      : make("p", { className: "note" }, panel.otherwise),
    ...(shown.length < candidates.length ? [make("button", { onclick: showAll }, make("b", {}, `Show ${candidates.length - shown.length} more`))] : []),
    make("p", { className: "note" }, rows.length ? "“Recurs” is how often a column has the best split when the node's rows are resampled." : ""));
  showRecurrence();
}

function showRecurrence() {
  const { recurrence, feature } = panel, winOf = (wanted) => recurrence.wins.find(([own]) => own === wanted) ?? [wanted, "0%"];
  for (const row of byId("candidates").querySelectorAll("tbody tr")) {
    row.querySelector("button").ariaPressed = row.feature === feature;
    if (recurrence) row.lastChild.textContent = winOf(row.feature)[1];
  }
  if (!recurrence?.resamples || !byId("preview")) return;
  const [, share, low, high] = winOf(feature), where = !low ? "" : low === high ? `, mostly at ${low}` : `, mostly at ${low} to ${high}`;
  byId("recurs")?.remove();
  byId("preview").after(make("p", { id: "recurs" }, `This column has the best split in ${share} of ${recurrence.resamples} resamples${where}.`));
}

function decisionField(node) {
  const field = tree.classes
    ? make("select", {}, ...options([["", "what its rows say"], ...tree.classes.map(([, label], code) => [code, label])]))
    : make("input", { type: "number", step: "any", placeholder: "its mean" });
  Object.assign(field, { id: "decision", value: node.decision ?? "" });
  const onsubmit = (event) => {
    event.preventDefault();
    editNode("decide", { prediction: field.value === "" ? null : tree.classes?.[field.value][0] ?? field.valueAsNumber });
  };
  return make("form", { onsubmit }, make("label", {}, "Predict", field, make("button", { id: "decide" }, "Set")));
}

// Growing

const chosenMethod = () => tree.methods.find(({ name }) => name === growth.model) ?? tree.methods[0];

function growNode() {
  const { name, settings } = chosenMethod(), limits = Object.entries(growth.limits).filter(([setting]) => settings.includes(setting));
  editNode("grow", { model: name, ...Object.fromEntries(limits) });
}

function growthFields() {
  const summary = make("summary", {}), limits = { max_leaf_nodes: "Most leaves", max_depth: "Most depth", min_samples_leaf: "Fewest rows in a leaf" };
  const labels = Object.entries(limits).map(([setting, text]) => {
    const oninput = ({ target }) => update(() => (growth.limits[setting] = target.value === "" ? null : target.valueAsNumber));
    return Object.assign(make("label", {}, text, make("input", { id: setting, type: "number", min: 1, value: growth.limits[setting] ?? "", oninput })), { setting });
  });
  const update = (edit) => {
    edit();
    sessionStorage.setItem("growth", JSON.stringify(growth));
    labels.forEach((label) => (label.hidden = !chosenMethod().settings.includes(label.setting)));
    const barred = tree.barred.length ? `, barring ${tree.barred.map(columnName).join(", ")}` : "";
    summary.textContent = `How to grow: ${chosenMethod().title}${barred}`;
  };
  const method = make("select", { id: "method", onchange: () => update(() => (growth.model = method.value)) },
    ...options(tree.methods.map(({ name, title }) => [name, title])));
  method.value = chosenMethod().name;
  const boxes = tree.columns.map(([feature, name]) => {
    const onchange = ({ target }) => bar(feature, target.checked).then(() => {
      update(() => {});
      if (panel.candidates) showCandidates();
    });
    return make("label", {}, make("input", { type: "checkbox", checked: tree.barred.includes(feature), onchange }), name);
  });
  update(() => {});
  return make("details", { id: "growth" }, summary, make("div", { className: "tools" }, make("label", {}, "Method", method), ...labels),
    make("fieldset", {}, make("legend", {}, "Barred columns"), make("div", { id: "barred" }, ...boxes)));
}
