
// One column at a node, and the split of it that is being tried. column_view.py describes the data.
const askPreview = latestOnly("preview");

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
  const trial = { node, feature, column, missing: column.missing, others: column.others };
  const part = column.kind === "category" ? categoriesPart(trial) : thresholdsPart(trial);
  if (node.feature === feature) trial.current = { branches: knownBranches(trial).length, hasOwn: trial.missing === "own", where: JSON.stringify(whereToSplit(trial)) };
  const classes = make("select", { id: "event", ariaLabel: "The class to show", hidden: !(tree.classes?.length > 2) },
    ...options((tree.classes ?? []).map(([, label], code) => [code, label])));
  Object.assign(classes, { value: column.event, onchange: () => chooseColumn(feature, false, Number(classes.value)) });
  const form = make("form", { noValidate: true },
    make("div", { className: "tools" }, make("h3", {}, `${column.rate} by ${columnName(feature)}`), classes), ...part,
    make("div", { id: "leftovers", className: "tools" }),
    make("div", { id: "outcome" }, make("div", { id: "preview", ariaLive: "polite" }),
      make("div", { className: "tools" }, make("button", { id: "apply", className: "primary" }), make("span", { id: "effect", className: "note" }))));
  form.onsubmit = (event) => {
    event.preventDefault();
    if (byId("apply").ariaDisabled !== "true") change("edit", requestFor(trial));
  };
  const focused = document.activeElement.id;
  byId("column").replaceChildren(form);
  if (focused === "event") classes.focus();
  tryOut(trial);
}

// Returns the numbers of the branches for known values. Categories may leave gaps among them.
const knownBranches = ({ column }) => (column.categories ? branchesInUse(column) : [...Array(column.thresholds.length + 1).keys()]);

function whereToSplit(trial) {
  const { column } = trial, numbers = knownBranches(trial);
  // A branch that was chosen for leftovers may have gone since.
  const placeOfBranch = (chosen, otherwise) => (typeof chosen !== "number" ? chosen : numbers.includes(chosen) ? numbers.indexOf(chosen) : otherwise);
  if (!column.categories) return { at: column.thresholds.map(({ at }) => at), missing: placeOfBranch(trial.missing, numbers.length - 1) };
  const groups = numbers.map((number) => column.categories.filter(({ branch }) => branch === number).map(({ name }) => name));
  return { at: groups, missing: placeOfBranch(trial.missing, "own"), others: placeOfBranch(trial.others, "largest") };
}

function requestFor(trial) {
  const { node, feature, current } = trial, where = whereToSplit(trial);
  const isMove = current?.branches === knownBranches(trial).length && current.hasOwn === (where.missing === "own");
  return { kind: isMove ? "move" : "split", node: node.id, feature, ...where };
}

function tryOut(trial) {
  const request = requestFor(trial), preview = byId("preview"), isMove = request.kind === "move";
  const isUnchanged = trial.current?.where === JSON.stringify(whereToSplit(trial));
  const hasBranches = knownBranches(trial).length + (request.missing === "own") > 1;
  showLeftovers(trial, request);
  Object.assign(byId("apply"), { textContent: isMove ? "Move the split" : trial.node.isSplit ? "Replace the split" : "Split", ariaDisabled: isUnchanged || !hasBranches });
  byId("effect").textContent = isUnchanged ? "This is the split as it stands." : isMove ? "What is beneath it stays." : trial.node.isSplit ? "What is beneath it is removed." : "";
  preview.className = "stale";
  const fill = (...parts) => Object.assign(preview, { className: "" }).replaceChildren(...parts);
  askPreview(request, ({ rate, branches, score, notes }) => fill(
    make("table", {}, sideBySide("Branch", rate, branches[0].length > 3), make("tbody", {}, ...branches.map(([condition, ...figures], at) =>
      make("tr", {}, ...cells("td", [`${at + 1}. ${condition}`, ...figures]))))),
    make("p", { hidden: isUnchanged }, `${score.name} would be ${score.training} in training`,
      ...(score.validation ? [` and ${score.validation} in validation (`, changeOf(score), ")."] : ["."])),
    ...notes.map((note) => make("p", { className: "worse" }, note)),
  ), (text) => fill(make("p", { className: "error" }, hasBranches ? text : "A split needs two branches.")));
}

// Asks where missing values and other categories go.
function showLeftovers(trial, request) {
  if (byId("leftovers").contains(document.activeElement)) return;
  const { training, validation, categories } = trial.column, rows = training.rows.at(-1), numbers = knownBranches(trial);
  const branches = numbers.map((one) => [one, `branch ${one + 1}`]);
  const field = (name, text, choices) => {
    const select = make("select", { id: name }, ...options(choices));
    select.value = numbers[request[name]] ?? request[name] ?? "";
    select.onchange = () => {
      trial[name] = select.value === "" ? null : Number.isNaN(Number(select.value)) ? select.value : Number(select.value);
      tryOut(trial);
    };
    return make("label", {}, text, select);
  };
  const unset = trial.missing === null ? [["", rows ? "the best branch" : "the largest branch"]] : [];
  const figures = rows ? `${count(rows)} in training, at ${training.texts.at(-1)}` : "none in training";
  byId("leftovers").replaceChildren(
    ...(rows || trial.missing !== null || validation?.rows.at(-1) ? [field("missing", `Missing values (${figures}) take`, [...unset, ...branches, ["own", "their own branch"]])] : []),
    ...(categories ? [field("others", "Any other category takes", [["largest", "the largest branch"], ...branches])] : []));
}
