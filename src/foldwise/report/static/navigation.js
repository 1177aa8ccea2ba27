// The address says what is shown: "#scores" is a section, and "#subset-3-scores" one on the third subset's page.
const [whole, part, picker] = ["whole", "part", "switch"].map((id) => document.getElementById(id));
const wholeTitle = document.title;

function connect(root) {
  all(".chart", root).forEach(connectChart);
  all(".slider", root).forEach(connectSlider);
  all("input[type=search]", root).forEach(connectTable);
  for (const button of all(".passage button", root)) button.addEventListener("click", copyPassage);
  for (const details of all("details", root)) details.addEventListener("toggle", drawStale);
  for (const link of all("a[href^='#']", root)) link.addEventListener("click", follow);
}

// Inside a notebook's frame, the link itself would load the notebook's own address.
function follow(event) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const anchor = event.currentTarget.getAttribute("href");
  if (location.hash === anchor) show();
  else location.hash = anchor;
}

function unpacked(base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).text();
}

async function show() {
  const address = location.hash;
  const anchor = address.slice(1) || document.body.dataset.start || "";
  const subset = [...(picker?.options ?? [])].find(({ value }) => value && `${anchor}-`.startsWith(`${value}-`));
  const switched = (subset?.value ?? "") !== (part.hidden ? "" : part.dataset.subset);
  if (subset && part.dataset.subset !== subset.value) {
    document.body.dataset.drawn = false;
    const content = await unpacked(subset.dataset.page);
    if (location.hash !== address) return;
    all(".chart", part).forEach((chart) => Plotly.purge(chart));
    part.innerHTML = content;
    part.dataset.subset = subset.value;
    connect(part);
  }
  whole.hidden = Boolean(subset);
  part.hidden = !subset;
  if (picker) picker.value = subset?.value ?? "";
  document.title = subset ? `${part.querySelector("h1").textContent} · Foldwise` : wholeTitle;
  const target = document.getElementById(anchor);
  if (target) reveal(target);
  else if (switched) showTop(subset ? part : whole);
  drawStale();
}

function focusOn(element) {
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

function reveal(target) {
  target.closest("details")?.setAttribute("open", "");
  focusOn(target);
  target.scrollIntoView();
}

function showTop(page) {
  if (document.activeElement !== picker) focusOn(page.querySelector("h1"));
  scrollTo(0, 0);
}

connect(whole);
picker?.addEventListener("change", () => (location.hash = picker.value || "top"));
addEventListener("hashchange", show);
// After Back, a browser may put values into the controls without an event.
addEventListener("pageshow", () =>
  setTimeout(() => {
    for (const input of all("input")) input.dispatchEvent(new Event("input"));
    if (picker) picker.value = part.hidden ? "" : part.dataset.subset;
    drawStale();
  }),
);
show();
