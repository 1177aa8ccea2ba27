function connectSlider(slider) {
  const { thresholds, rows, weighted } = JSON.parse(slider.dataset.counts);
  const input = slider.querySelector("input");
  const share = (part, total) => (total > 0 ? `${((100 * part) / total).toFixed(1)}%` : "–");
  function cells(counts) {
    const [caught, alarms] = [counts.caught[input.value], counts.alarms[input.value]];
    return { caught, alarms, missed: counts.positives - caught, passed: counts.negatives - alarms };
  }
  function update() {
    const { caught, alarms, missed, passed } = cells(weighted ?? rows);
    const threshold = Number(thresholds[input.value].toPrecision(4));
    const texts = {
      ...Object.fromEntries(Object.entries(cells(rows)).map(([name, count]) => [name, count.toLocaleString("en")])),
      threshold: `${Number((100 * threshold).toPrecision(4))}%`,
      option: `--threshold ${threshold}`,
      precision: share(caught, caught + alarms),
      recall: share(caught, caught + missed),
      specificity: share(passed, passed + alarms),
      f1: share(2 * caught, 2 * caught + alarms + missed),
      accuracy: share(caught + passed, caught + missed + alarms + passed),
    };
    for (const output of all("output", slider)) output.value = texts[output.name];
    input.setAttribute("aria-valuetext", texts.threshold);
  }
  input.addEventListener("input", update);
  update();
}

// A word matches where a word starts, so "male" does not find "female", though "charges" finds "TotalCharges".
function startOfWord(word) {
  const literal = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  // Chinese and Japanese have no spaces between words.
  return new RegExp(/^[\p{Lu}\p{Ll}\p{N}]/u.test(word) ? `(?<![\\p{Lu}\\p{Ll}\\p{N}])${literal}` : literal, "iu");
}

function connectTable(box) {
  const table = box.nextElementSibling.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  box.addEventListener("input", () => {
    const words = box.value.split(/\s+/).map(startOfWord);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ");
      const parted = text.replace(/(\p{Ll})(\p{Lu})|(\p{L})(\p{N})/gu, "$1$3 $2$4");
      row.hidden = !words.every((word) => word.test(text) || word.test(parted));
    }
  });
  for (const heading of table.tHead.rows[0].cells) {
    heading.addEventListener("click", () => sortBy(heading, table, rows));
    heading.addEventListener("keydown", (event) => event.key === "Enter" && heading.click());
  }
}

// Figures start with the largest, and words with A.
function sortBy(heading, table, rows) {
  const figures = heading.cellIndex >= Number(table.dataset.words);
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : figures;
  const text = (row) => row.cells[heading.cellIndex].textContent;
  const amount = (row) => {
    const value = parseFloat(text(row).replace(/[,<>]/g, ""));
    return Number.isNaN(value) ? -Number.MAX_VALUE : value;
  };
  const compare = (a, b) => (figures ? amount(a) - amount(b) : text(a).localeCompare(text(b), "en", { numeric: true }));
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
  table.tBodies[0].append(...[...rows].sort((a, b) => (descending ? compare(b, a) : compare(a, b))));
}

function copyPassage({ target: button }) {
  getSelection().selectAllChildren(button.previousElementSibling);
  // Unlike the clipboard API, this also works in a notebook's frame.
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
}
