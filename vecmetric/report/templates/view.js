// The view is all that the reader has chosen. It lives in the address, after the "#", so that it
// survives a reload, Back undoes a choice, and a link shows someone else the same view.

const PAGE = 10;
const controls = [...document.querySelectorAll("[data-state]")];
const bestOther = (name) =>
  data.metrics[0].order.map((system) => data.names[system]).find((own) => own !== name) ?? name;
const DEFAULT_VIEW = {
  metric: data.metrics[0].name,
  system: bestOther(data.names[0]),
  against: data.names[0],
  order: byId("order").options[0].value,
  group: "",
  search: "",
  shown: String(PAGE),
  at: "", // The section that a link to this view opens at.
};
const optionsOf = (id) => Array.from(byId(id)?.options ?? [], (option) => option.value);
const CHOICES = {
  metric: data.metrics.map((metric) => metric.name),
  system: data.names,
  against: data.names,
  order: optionsOf("order"),
  group: optionsOf("group"),
  at: Array.from(document.querySelectorAll("section"), (section) => section.id),
};
let view = {};
let selection;
let typing = false;

// The parts of a view that an address names. "#segments" is a section, and "#12" a line.
function parse(hash) {
  if (/^#\d+$/.test(hash)) return { search: hash, at: "segments" };
  const pairs = hash.includes("=") ? [...new URLSearchParams(hash.slice(1))] : [["at", hash.slice(1)]];
  const valid = ([key, value]) =>
    key === "shown" ? /^[1-9]\d*$/.test(value) : CHOICES[key]?.includes?.(value) ?? key === "search";
  return Object.fromEntries(pairs.filter(valid));
}

function changed(before, changes) {
  const after = { ...before, ...changes };
  // Choosing the system that is on the other side swaps the two.
  if (after.system === after.against) {
    const [chosen, other] = "system" in changes ? ["system", "against"] : ["against", "system"];
    after[other] = before[chosen] === after[chosen] ? bestOther(after[chosen]) : before[chosen];
  }
  return after;
}

const differ = (a, b, ...keys) => keys.some((key) => a[key] !== b[key]);
const selectsOthers = (a, b) => differ(a, b, "system", "against", "order", "group", "search");

// Only what has changed is drawn again, so that the rest keeps its focus.
function draw(next) {
  const before = view;
  view = next;
  for (const control of controls) {
    if (control.value !== view[control.dataset.state]) control.value = view[control.dataset.state];
  }
  const [system, against] = [view.system, view.against].map((name) => data.names.indexOf(name));
  if (differ(before, view, "metric")) {
    const metric = data.metrics.find((own) => own.name === view.metric);
    drawRanking(metric);
    if (data.groups.length) drawGroups(metric);
  }
  if (system !== against && differ(before, view, "system", "against")) drawPair(system, against);
  if (selectsOthers(before, view)) {
    selection = selectSegments(system, against, view);
    drawSelection(selection, view.order);
  }
  showSegments(selection, Number(view.shown));
}

function choose(changes, replace = false) {
  const next = changed(view, changes);
  if (selectsOthers(view, next)) next.shown = DEFAULT_VIEW.shown;
  draw(next);
  typing = false;
  const address = new URL(location.href);
  address.hash = new URLSearchParams(Object.entries(view).filter(([k, v]) => v !== DEFAULT_VIEW[k]));
  if (address.href === location.href) return;
  history[replace ? "replaceState" : "pushState"]({ visited: true }, "", address);
}

function showAddress() {
  draw(changed(DEFAULT_VIEW, parse(location.hash)));
  typing = false;
  // On a reload or Back, the browser itself returns to where the reader was.
  if (history.state?.visited) return;
  byId(view.at)?.scrollIntoView();
  history.replaceState({ visited: true }, "");
}

for (const control of controls) {
  const key = control.dataset.state;
  control[key === "search" ? "oninput" : "onchange"] = () => {
    // A word typed is one step of the history, not one for each letter.
    choose({ [key]: control.value, at: control.closest("section").id }, typing && key === "search");
    typing = key === "search";
  };
}

for (const heading of document.querySelectorAll("[data-metric]")) {
  heading.onclick = () => choose({ metric: data.metrics[heading.dataset.metric].name, at: "scores" });
}

for (const heading of listing.querySelectorAll("th")) {
  heading.onclick = () => {
    const key = heading.dataset.key;
    const [first, second] = key === "number" ? "+-" : "-+";
    choose({ order: (view.order === first + key ? second : first) + key, at: "segments" });
  };
}

byId("more").onclick = () => {
  const before = listing.tBodies.length;
  // Each click doubles the list, so that a long read needs few.
  choose({ shown: String(2 * before), at: "segments" }, true);
  if (byId("more").hidden) listing.tBodies[before].querySelector("a").focus();
};

document.addEventListener("click", (event) => {
  const anchor = event.target.closest("a");
  if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  choose(parse(anchor.hash));
  const section = byId(view.at);
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
});

addEventListener("popstate", showAddress);
showAddress();
