// The list of segments. Only the part that was asked for is in the document.

const listing = byId("listing");
const merit = (system, i) => data.focus.sign * data.scores[system][i];
const SORT_KEYS = {
  number: (i) => i,
  score: (i, system) => merit(system, i),
  gain: (i, system, against) => merit(system, i) - merit(against, i),
  difference: (i, system, against) => Math.abs(merit(system, i) - merit(against, i)),
  bleu: (i, system) => data.bleu[system][i],
  disagreement: (i, system) => data.disagreement[system][i],
};

function textRow(kind, role, text, pattern, [spans, omissions] = [[], []]) {
  const side = kind === "source" ? SOURCE : TARGET;
  const cell = element("td", { class: "text", dir: direction(text, side) });
  cell.lang = side.language;
  for (const node of markedText(text, spans, pattern)) cell.append(node);
  if (!text.trim()) cell.append(element("small", { lang: "en" }, "(blank)"));
  if (omissions.length) {
    const line = element("div", { class: "missing" }, element("small", { lang: "en" }, "missing"));
    for (const [words, major, cost, before = "", after = ""] of omissions) {
      const origin = data.omitsFromSource ? SOURCE : TARGET;
      const attributes = { dir: direction(before + words + after, origin), lang: origin.language };
      line.append(" ", element("span", attributes, before, errorMark(major, cost, words), after));
    }
    cell.append(line);
  }
  const cells = [element("td", { class: "number" }), element("td", { class: "role" }, ...role), cell];
  return element("tr", { class: kind }, ...cells);
}

// `against` is null for the output that the other is compared with.
function outputRow(i, system, against, pattern) {
  const errors = data.errors?.[system][i];
  const row = textRow("output", systemLabel(system), data.outputs[system][i], pattern, errors);
  const add = (label, text, kind = "") =>
    row.append(element("td", { class: `figure ${kind}`, "data-label": text && label }, text));
  const { name, sign, digits } = data.focus;
  add(name, fixed(data.scores[system][i], digits), "score");
  if (data.names.length > 1) {
    const gap = against === null ? 0 : data.scores[system][i] - data.scores[against][i];
    const verdict = !Number(gap.toFixed(digits)) ? "" : sign * gap > 0 ? "better" : "worse";
    add("difference", against === null ? "" : signed(gap, digits), `difference ${verdict}`);
  }
  if (data.bleu) {
    add("sentBLEU", fixed(data.bleu[system][i], 1));
    add("disagreement", signed(data.disagreement[system][i], 0));
  }
  return row;
}

function segmentRows(i, { system, against, pattern }) {
  const rows = [
    ...(data.sources ? [textRow("source", ["source"], data.sources[i], pattern)] : []),
    ...data.references[i].map((text) => textRow("reference", ["reference"], text, pattern)),
    outputRow(i, system, against, pattern),
    ...(system === against ? [] : [outputRow(i, against, null, pattern)]),
  ];
  rows[0].cells[0].append(link({ search: `#${data.numbers[i]}`, at: "segments" }, data.numbers[i]));
  if (data.groupOf) rows[0].cells[1].append(" · ", groupName(data.groupOf[i]));
  return element("tbody", {}, ...rows);
}

// The segments that the view selects, in its order. Groups count from 1, and "" is all of them.
function selectSegments(system, against, { order, group, search }) {
  const line = search.trim().match(/^#(\d+)$/)?.[1];
  const pattern = searchPattern(search);
  const found = (i) => {
    const outputs = [data.outputs[system][i], data.outputs[against][i]];
    const texts = [...outputs, ...data.references[i], data.sources?.[i] ?? ""];
    return data.numbers[i] === Number(line) || texts.some((text) => text.search(pattern) >= 0);
  };
  const segments = [...data.numbers.keys()].filter(
    (i) => (!group || data.groupOf[i] + 1 === Number(group)) && (!pattern || found(i)),
  );
  const [key, descending] = [order.slice(1), order[0] === "-"];
  const value = (i) => SORT_KEYS[key](i, system, against) * (descending ? -1 : 1);
  return { system, against, pattern, segments: segments.sort((a, b) => value(a) - value(b)) };
}

function drawSelection({ system, against, segments }, order) {
  const key = order.slice(1);
  // The orders go by merit, but an arrow goes by the numbers in its column.
  const flipped = data.focus.sign < 0 && (key === "score" || key === "gain");
  const arrow = (order[0] === "-") !== flipped ? "descending" : "ascending";
  const heading = listing.querySelector(`[data-key=${key === "difference" ? "gain" : key}]`);
  markSorted(heading, key === "difference" ? "other" : arrow);
  byId("found").value = counted(segments.length, "segment");
  const texts = [data.sources && "the source", data.references[0].length && "the references"];
  const outputs = system === against ? "the output" : "the outputs of these two systems";
  const list = new Intl.ListFormat("en-GB").format([...texts.filter(Boolean), outputs]);
  byId("searched").textContent = `A search covers ${list}.`;
  for (const body of [...listing.tBodies]) body.remove();
}

function showSegments(selection, count) {
  const { segments } = selection;
  for (const i of segments.slice(listing.tBodies.length, count)) {
    listing.append(segmentRows(i, selection));
  }
  while (listing.tBodies.length > count) listing.lastElementChild.remove();
  byId("more").hidden = count >= segments.length;
}
