
// A column's categories, each with its figures and the branch to give it. column.js has the trial.
const MOST_CATEGORIES_SHOWN = 200, FEWEST_TO_SEARCH = 9;

// Returns the numbers of the branches that hold some of the node's rows, in order.
function branchesInUse({ categories, training }) {
  return [...new Set(categories.filter(({ code }) => training.rows[code]).map(({ branch }) => branch))].sort((a, b) => a - b);
}

function categoriesPart(trial) {
  const { column } = trial, { training, validation } = column, sides = [training, validation].filter(Boolean);
  const rateOf = ({ code }) => training.rates[code], rowsOf = ({ code }) => training.rows[code];
  const present = column.categories.filter(rowsOf).sort((a, b) => rateOf(b) - rateOf(a));
  if (!present.length) return [make("p", { className: "note" }, "It is missing in all this node's rows.")];
  const least = tree.classes ? 0 : rateOf(present.at(-1)), span = rateOf(present[0]) - least || 1;
  const body = make("tbody", {}), note = make("p", { className: "note" });
  let matches = present, selects = [];

  // There is always one empty branch to move a category to.
  const choices = () => [...Array(branchesInUse(column).at(-1) + 2).keys()].map((one) => [one, one + 1]);
  const together = make("select", { id: "together", ariaLabel: "Branch of all the categories that are found" });
  const refresh = () => {
    const offered = choices();
    for (const [select, { branch }] of selects) {
      if (select.length !== offered.length) select.replaceChildren(...options(offered));
      select.value = branch;
    }
    together.replaceChildren(...options([["", `Give all ${count(matches.length)}…`], ...offered.map(([one, text]) => [one, `branch ${text}`])]));
  };
  const assign = (branchOf, categories) => {
    categories.forEach((category, place) => (category.branch = branchOf(place)));
    refresh();
    tryOut(trial);
  };
  const rowFor = (category) => {
    const select = make("select", { ariaLabel: `Branch of ${category.label}`, onchange: () => assign(() => Number(select.value), [category]) });
    selects.push([select, category]);
    const bar = make("div", { className: "bar" }, painted(`width:${(100 * (rateOf(category) - least)) / span}%`));
    const figures = sides.flatMap((side) => [count(side.rows[category.code]), side.texts[category.code]]);
    return make("tr", {}, ...cells("td", [category.label, ...figures, bar, select]));
  };
  const list = (wanted) => {
    matches = present.filter(({ label }) => label.toLowerCase().includes(wanted.trim().toLowerCase()));
    const commonest = new Set(matches.toSorted((a, b) => rowsOf(b) - rowsOf(a)).slice(0, MOST_CATEGORIES_SHOWN));
    selects = [];
    body.replaceChildren(...matches.filter((one) => commonest.has(one)).map(rowFor));
    note.textContent = matches.length > commonest.size ? `Search to see ${count(matches.length - commonest.size)} rarer categories.` : "";
    refresh();
  };
  list("");

  together.onchange = () => together.value && assign(() => Number(together.value), matches);
  const search = make("input", { id: "find-category", type: "search", placeholder: "Find", ariaLabel: "Find a category", oninput: () => list(search.value) });
  search.onkeydown = (event) => event.key === "Enter" && event.preventDefault();
  const cut = make("select", { id: "cut", ariaLabel: "Divide the categories in two by their figures" },
    ...options([["", "Cut below…"], ...present.slice(0, -1).map(({ code, label }, place) => [place, `${training.texts[code]} (${label})`])]));
  cut.onchange = () => cut.value && assign((place) => Number(place <= Number(cut.value)), present);
  const table = make("table", {}, sideBySide("Category", column.rate.split(" ")[0], Boolean(validation), ["", "Branch"]), body);
  return [make("div", { className: "tools", hidden: present.length < FEWEST_TO_SEARCH }, search, together, cut), make("div", { id: "categories" }, table), note];
}
