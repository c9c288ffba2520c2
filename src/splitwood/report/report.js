
// The page is whole without a script. This sorts the segments, and shortens long parts until they are asked for.
const onPhone = matchMedia("(max-width: 700px)");

// Turns a cell's text into a button. Paper gets the plain text, since a repeated header would lose a button.
function addButton(cell, properties) {
  cell.replaceChildren(make("button", properties, cell.textContent), make("span", { className: "paper" }, cell.textContent));
}

// Hides the elements that `rest` returns, behind a button. They are still printed.
function addMore(part, rest, singular, plural) {
  const button = make("button", { className: "more" });
  const refresh = () => {
    part.querySelectorAll(".extra").forEach((element) => element.classList.remove("extra"));
    const extras = button.isConnected ? [...rest()] : [];
    extras.forEach((element) => element.classList.add("extra"));
    button.textContent = `Show ${extras.length} ${extras.length > 1 ? plural : singular}`;
    button.hidden = !extras.length;
  };
  button.onclick = () => {
    button.remove();
    refresh();
  };
  part.after(button);
  onPhone.addEventListener("change", refresh);
  refresh();
  return refresh;
}

for (const part of document.querySelectorAll(".figures")) {
  addMore(part, () => (onPhone.matches ? [...part.children].slice(1) : []), "more figure", "more figures");
}

if (byId("lists")) addMore(byId("lists"), () => (onPhone.matches ? byId("lists").children : []), "list", "lists");

if (byId("segment-table")) {
  const table = byId("segment-table"), body = table.tBodies[0], headings = [...table.tHead.rows[1].cells];
  // The middle is hidden, since the highest and the lowest matter most.
  const middle = (ends) => (body.rows.length > 2 * ends + 1 ? [...body.rows].slice(ends, -ends) : []);
  const refresh = addMore(table, () => middle(onPhone.matches ? 2 : 8), "more segment", "more segments");
  headings.forEach((heading, place) => {
    const onclick = () => {
      const sign = heading.ariaSort === "descending" ? 1 : -1, key = (row) => Number(row.cells[place].dataset.key ?? -Number.MAX_VALUE);
      const text = (row) => row.cells[place].textContent;
      headings.forEach((other) => (other.ariaSort = null));
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      body.append(...[...body.rows].sort((a, b) => sign * (key(a) - key(b) || text(a).localeCompare(text(b), "en", { numeric: true }))));
      refresh();
    };
    addButton(heading, { onclick });
  });
}
