"use strict";

const AXIS = {
  gridcolor: "#edf0f3", zeroline: false, zerolinecolor: "#8793a0", automargin: true,
  ticks: "", ticklabelstandoff: 5, title: { standoff: 8 },
};
const TEMPLATE = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3d4a57" },
    margin: { l: 10, r: 14, t: 14, b: 10 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", font: { size: 11 } },
    hoverlabel: { bgcolor: "#1b2733", bordercolor: "#1b2733", font: { color: "#fff" }, align: "left" },
    hovermode: "closest",
    // On a touch screen, dragging over a chart must still scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    xaxis: AXIS,
    yaxis: AXIS,
  },
};
const CONFIG = { displaylogo: false, typesetMath: false, showTips: false, modeBarButtons: [["resetScale2d", "toImage"]] };
const all = (selector) => [...document.querySelectorAll(selector)];
const charts = all(".chart");

function draw(chart) {
  const menu = chart.parentElement.querySelector("select");
  const { data, layout } = JSON.parse(chart.dataset.figures)[menu ? menu.selectedIndex : 0];
  chart.style.minHeight = `${layout.height}px`;
  chart.dataset.width = chart.clientWidth;
  if (chart.clientWidth < 440) Object.assign(layout.yaxis, layout.yaxis.narrow);
  Plotly.newPlot(chart, data, { ...layout, width: chart.clientWidth, template: TEMPLATE }, CONFIG);
}

const stale = (chart) => !chart.closest("details:not([open])") && chart.dataset.width !== String(chart.clientWidth);

// One chart at a time, so that the page answers while the rest are drawn.
let timer;
function drawStale() {
  clearTimeout(timer);
  const chart = charts.find(stale);
  document.body.dataset.drawn = !chart;
  if (chart) {
    timer = setTimeout(drawStale);
    draw(chart);
  }
}

function connectSlider(slider) {
  const counts = JSON.parse(slider.dataset.counts);
  const input = slider.querySelector("input");
  const whole = (value) => Math.round(value).toLocaleString("en");
  const share = (part, total) => (total > 0 ? `${((100 * part) / total).toFixed(1)}%` : "–");
  function update() {
    const caught = counts.caught[input.value];
    const alarms = counts.alarms[input.value];
    const missed = counts.positives - caught;
    const passed = counts.negatives - alarms;
    const texts = {
      threshold: `${Number((100 * counts.thresholds[input.value]).toPrecision(3))}%`,
      caught: whole(caught),
      missed: whole(missed),
      alarms: whole(alarms),
      passed: whole(passed),
      precision: share(caught, caught + alarms),
      recall: share(caught, counts.positives),
      f1: share(2 * caught, 2 * caught + alarms + missed),
      accuracy: share(caught + passed, counts.positives + counts.negatives),
    };
    for (const output of slider.querySelectorAll("output")) output.value = texts[output.name];
    input.setAttribute("aria-valuetext", texts.threshold);
  }
  input.addEventListener("input", update);
  update();
}

function connectTable(box) {
  const table = box.nextElementSibling.querySelector("table");
  const rows = [...table.tBodies[0].rows];
  box.addEventListener("input", () => {
    const words = box.value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = [...row.cells].map((cell) => cell.textContent.toLowerCase()).join(" ");
      row.hidden = !words.every((word) => text.includes(word));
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

// Inside a notebook's frame, following the link would load the notebook's own address.
function jump(event) {
  event.preventDefault();
  document.getElementById(event.target.getAttribute("href").slice(1)).scrollIntoView();
}

// Browsers lay out paper only after this event, so the page takes paper's width first.
function setPaper(on) {
  document.documentElement.classList.toggle("paper", on);
  charts.filter(stale).forEach(draw);
}

all(".slider").forEach(connectSlider);
all("input[type=search]").forEach(connectTable);
for (const button of all(".passage button")) button.addEventListener("click", copyPassage);
for (const link of all("nav a")) link.addEventListener("click", jump);
for (const details of all("details")) details.addEventListener("toggle", drawStale);
for (const chart of charts) chart.parentElement.querySelector("select")?.addEventListener("change", () => draw(chart));
addEventListener("resize", drawStale);
addEventListener("beforeprint", () => setPaper(true));
addEventListener("afterprint", () => setPaper(false));
drawStale();
