// Users' text enters the page only as text nodes and attribute values, never as markup.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// An attribute that is false or empty is left out.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// A link that changes these parts of the view.
function link(changes, ...children) {
  return element("a", { href: `#${new URLSearchParams(changes)}` }, ...children);
}

// A system's name, with a badge on the baseline's.
function systemLabel(system) {
  const name = element("bdi", {}, data.names[system]);
  if (system || data.names.length === 1) return [name];
  return [name, " ", element("small", { class: "badge" }, "baseline")];
}

function fixed(value, digits) {
  const text = value.toFixed(digits);
  return Number(text) ? text : (0).toFixed(digits);
}

function signed(value, digits) {
  const size = Math.abs(value).toFixed(digits);
  return Number(size) ? (value > 0 ? "+" : "−") + size : size;
}

function counted(number, one, many = `${one}s`) {
  return `${number.toLocaleString("en")} ${number === 1 ? one : many}`;
}

function markSorted(heading, direction) {
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", direction);
}
