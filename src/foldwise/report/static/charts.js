"use strict";

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const NARROW = 440;
const SAVED_WIDTH = 700;
const touchScreen = matchMedia("(pointer: coarse)");

const AXIS = {
  gridcolor: "var(--grid)", zeroline: false, zerolinecolor: "#8793a0", automargin: true,
  ticks: "", ticklabelstandoff: 5, title: { standoff: 8 },
};
const TEMPLATE = JSON.stringify({
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "var(--text)" },
    paper_bgcolor: "var(--card)",
    plot_bgcolor: "var(--card)",
    margin: { l: 10, r: 14, t: 14, b: 10 },
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", font: { size: 11 } },
    hoverlabel: { bgcolor: "var(--ink)", bordercolor: "var(--ink)", font: { color: "var(--card)" }, align: "left" },
    hovermode: "closest",
    xaxis: AXIS,
    yaxis: AXIS,
  },
});
const CONFIG = { displayModeBar: false, typesetMath: false, showTips: false };

// Colours are the style sheet's variables, which plotly cannot read itself.
function coloured(json, element) {
  const style = getComputedStyle(element);
  return JSON.parse(json.replace(/"var\((--[\w-]+)\)"/g, (_, name) => `"${style.getPropertyValue(name).trim()}"`));
}

const menuOf = (chart) => chart.parentElement.querySelector("select");
const viewOf = (chart) => Number(chart.dataset.view ?? menuOf(chart)?.selectedIndex ?? 0);

function figureOf(chart, theme = chart) {
  const { data, layout } = coloured(chart.dataset.figures, theme)[viewOf(chart)];
  return { data, layout: { ...layout, template: coloured(TEMPLATE, theme) } };
}

// All that a drawing depends on. A chart is drawn again whenever this changes.
const stateOf = (chart) => [chart.clientWidth, viewOf(chart), getComputedStyle(chart).getPropertyValue("--card")].join();
const stale = (chart) => !chart.closest("details:not([open]), [hidden]") && chart.dataset.state !== stateOf(chart);

function draw(chart) {
  const { data, layout } = figureOf(chart);
  const reset = chart.parentElement.querySelector(".reset");
  chart.style.minHeight = `${layout.height}px`;
  chart.dataset.state = stateOf(chart);
  if (chart.clientWidth < NARROW) for (const axis of [layout.xaxis, layout.yaxis]) Object.assign(axis, axis.narrow);
  // On a touch screen, dragging over a chart must still scroll the page.
  Plotly.newPlot(chart, data, { ...layout, width: chart.clientWidth, dragmode: touchScreen.matches ? false : "zoom" }, CONFIG);
  reset.hidden = true;
  chart.on("plotly_relayout", (change) => (reset.hidden = !Object.keys(change).some((key) => key.endsWith("range[0]"))));
}

// One chart at a time, so that the page answers while the rest are drawn.
let timer;
function drawStale() {
  clearTimeout(timer);
  const chart = all(".chart").find(stale);
  document.body.dataset.drawn = !chart;
  if (chart) {
    timer = setTimeout(drawStale);
    draw(chart);
  }
}

// As vectors, on white, and with the titles that the page gave it.
function save(chart) {
  const { data, layout } = figureOf(chart, document.querySelector("head"));
  const title = [chart.getAttribute("aria-label"), menuOf(chart)?.value].filter(Boolean).join(": ");
  const subject = chart.closest("#whole, #part").querySelector("h1").textContent;
  const line = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text).replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const legend = layout.showlegend ? 8 + 20 * Math.ceil(data.reduce((sum, trace) => sum + (trace.name ? trace.name.length + 9 : 0), 0) / 90) : 0;
  layout.title = {
    text: line(title, 80), subtitle: { text: line(subject, 110), font: { size: 12 } },
    font: { size: 16 }, x: 0, xanchor: "left", y: 1, yanchor: "top", pad: { t: 26, l: 10 },
  };
  layout.margin = { t: 84 + legend };
  const filename = `${subject.slice(0, 60)} ${title.slice(0, 60)}`.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu).join("-");
  Plotly.downloadImage({ data, layout }, { format: "svg", filename, width: SAVED_WIDTH, height: layout.height + 100 + legend });
}

function connectChart(chart) {
  const card = chart.parentElement;
  menuOf(chart)?.addEventListener("change", () => draw(chart));
  card.querySelector(".reset").addEventListener("click", () => draw(chart));
  card.querySelector(".save").addEventListener("click", () => save(chart));
}

// Paper has no menu, so it gets a chart for each of the menu's other entries.
function otherViews(chart) {
  const others = [...(menuOf(chart)?.options ?? [])].filter((option) => !option.selected);
  return others.map(({ index }) => {
    const copy = Object.assign(document.createElement("div"), { className: "chart" });
    Object.assign(copy.dataset, { figures: chart.dataset.figures, view: index });
    chart.parentElement.append(copy);
    return copy;
  });
}

// Browsers lay out paper only after this event, so the page takes paper's width first.
function preparePaper() {
  const root = document.documentElement;
  if (root.classList.contains("paper")) return;
  const folded = all("details:not([open])");
  const copies = all(".chart").flatMap(otherViews);
  const setPaper = (on) => {
    root.classList.toggle("paper", on);
    for (const details of folded) details.open = on;
    if (!on) for (const copy of copies) copy.remove();
    all(".chart").filter(stale).forEach(draw);
  };
  setPaper(true);
  addEventListener("afterprint", () => setPaper(false), { once: true });
}

addEventListener("resize", drawStale);
addEventListener("beforeprint", preparePaper);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawStale);
