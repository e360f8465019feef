"use strict";
// Users' text enters the page only as text nodes and attribute values, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const PAGE = 10;
const RIGHT_TO_LEFT = /[\p{sc=Arabic}\p{sc=Hebrew}\p{sc=Syriac}\p{sc=Thaana}\p{sc=Nko}]/gu;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children) node.append(child);
  return node;
}

function markSorted(heading, descending) {
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descending ? "descending" : "ascending");
}

// The table of scores.

for (const heading of document.querySelectorAll("#scores thead th")) {
  heading.onclick = () => {
    const descending = heading.getAttribute("aria-sort") !== "descending";
    const body = document.querySelector("#scores tbody");
    const value = (row) => row.cells[heading.cellIndex].dataset.value * (descending ? -1 : 1);
    body.append(...[...body.rows].sort((a, b) => value(a) - value(b)));
    markSorted(heading, descending);
  };
}

for (const link of document.querySelectorAll("[data-system]")) {
  link.onclick = () => {
    byId("system").value = link.dataset.system;
    update();
  };
}

// One segment.

// By most of its letters: dir="auto" goes by the first, which may be of a Latin name.
function direction(text) {
  const count = (pattern) => text.match(pattern)?.length ?? 0;
  return 2 * count(RIGHT_TO_LEFT) > count(/\p{L}/gu) ? "rtl" : "ltr";
}

function signed(value, digits) {
  const size = Math.abs(value).toFixed(digits);
  return Number(size) ? (value > 0 ? "+" : "−") + size : size;
}

function costly(word, cost, reason) {
  const mark = element("mark", { title: `−${cost.toFixed(1)}: ${reason}` }, word);
  mark.style.setProperty("--cost", (cost / (cost + 5)).toFixed(2));
  return mark;
}

function colourWords(cell, text, [words, missing]) {
  const characters = Array.from(text); // Offsets count code points.
  const slice = (start, stop) => characters.slice(start, stop).join("");
  let done = 0;
  cell.replaceChildren();
  for (const [start, stop, cost, partner] of words) {
    const word = slice(start, stop);
    const reason =
      partner === null ? "added" : partner === word ? "in another context" : `for “${partner}”`;
    cell.append(slice(done, start), costly(word, cost, reason));
    done = stop;
  }
  cell.append(slice(done));
  if (!missing.length) return;
  const line = element("div", { className: "missing" }, element("small", {}, "missing"));
  for (const [word, cost] of missing) line.append(" ", costly(word, cost, "missing"));
  cell.append(line);
}

function textRow(kind, role, text) {
  const lang = kind === "source" ? "" : data.language;
  return element(
    "tr",
    { className: kind },
    element("td", { className: "number" }),
    element("td", { className: "role", title: role }, element("bdi", {}, role)),
    element("td", { className: "text", dir: direction(text), lang }, text),
  );
}

function outputRow(system, i) {
  const text = data.outputs[system][i];
  const row = textRow("output", data.names[system], text);
  const costs = data.costs[system][i];
  if (costs) colourWords(row.cells[2], text, costs);
  else row.cells[2].classList.add("plain");
  if (!text.trim()) row.cells[2].prepend(element("small", {}, "(blank)"));
  const gain = KEYS.gain(system, i);
  const verdict = gain >= 0.05 ? "better" : gain <= -0.05 ? "worse" : "";
  const difference = system ? signed(data.sign * gain, 1) : "";
  row.append(
    element("td", {}, data.scores[system][i].toFixed(1)),
    element("td", { className: verdict, hidden: data.names.length === 1 }, difference),
    element("td", { className: "bleu" }, data.bleu[system][i].toFixed(1)),
    element("td", { className: "bleu" }, signed(data.disagreement[system][i], 0)),
  );
  return row;
}

function segment(system, i) {
  const rows = [
    ...(data.sources ? [textRow("source", "source", data.sources[i])] : []),
    ...data.references[i].map((text) => textRow("reference", "reference", text)),
    ...(system ? [system, 0] : [0]).map((shown) => outputRow(shown, i)),
  ];
  rows[0].cells[0].append(data.numbers[i]);
  return element("tbody", {}, ...rows);
}

// The list of segments. Only a page at a time is in the document.

const KEYS = {
  number: (system, i) => i,
  score: (system, i) => data.sign * data.scores[system][i],
  gain: (system, i) => KEYS.score(system, i) - KEYS.score(0, i),
  difference: (system, i) => Math.abs(KEYS.gain(system, i)),
  bleu: (system, i) => data.bleu[system][i],
  disagreement: (system, i) => data.disagreement[system][i],
};
const table = byId("listing");
let listed = [];

function matches(system, i, query) {
  if (/^#\d+$/.test(query) && data.numbers[i] === Number(query.slice(1))) return true;
  const outputs = [data.outputs[system][i], data.outputs[0][i]];
  const texts = [...outputs, ...data.references[i], data.sources?.[i] ?? ""];
  return texts.some((text) => text.toLowerCase().includes(query));
}

function showMore() {
  const [system, shown] = [Number(byId("system").value), table.tBodies.length];
  // Each click doubles the list, so that a long read needs few.
  for (const i of listed.slice(shown, Math.max(PAGE, 2 * shown))) table.append(segment(system, i));
  byId("more").hidden = table.tBodies.length === listed.length;
}

function update() {
  const system = Number(byId("system").value);
  if (!system && /gain|difference/.test(byId("order").value)) byId("order").value = "+score";
  const [descending, key] = [byId("order").value[0] === "-", byId("order").value.slice(1)];
  const query = byId("search").value.trim().normalize("NFC").toLowerCase();
  listed = [...data.numbers.keys()].filter((i) => !query || matches(system, i, query));
  listed.sort((a, b) => (KEYS[key](system, a) - KEYS[key](system, b)) * (descending ? -1 : 1));
  markSorted(table.querySelector(`[data-key=${key === "difference" ? "gain" : key}]`), descending);
  byId("found").value = `${listed.length.toLocaleString("en")} segment${listed.length === 1 ? "" : "s"}`;
  for (const body of [...table.tBodies]) body.remove();
  showMore();
}

for (const heading of table.querySelectorAll("th")) {
  heading.onclick = () => {
    const key = heading.dataset.key;
    const [first, second] = key === "number" ? "+-" : "-+";
    byId("order").value = (byId("order").value === first + key ? second : first) + key;
    update();
  };
}
byId("system").onchange = byId("order").onchange = byId("search").oninput = update;
byId("more").onclick = showMore;
update();
