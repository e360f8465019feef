// One text: its direction, its errors, and the matches of a search.

const RIGHT_TO_LEFT = /[\p{sc=Arab}\p{sc=Hebr}\p{sc=Syrc}\p{sc=Thaa}\p{sc=Nkoo}\p{sc=Adlm}]/u;
const RIGHT_TO_LEFT_SCRIPTS = ["Arab", "Aran", "Hebr", "Syrc", "Thaa", "Nkoo", "Adlm"];
// A search for one character of a set finds the others too.
const ALIKE = ["'’‘ʼ′", '"“”„«»', "-‐‑–—−", "iİı"];

function isRightToLeft(language, texts) {
  try {
    if (RIGHT_TO_LEFT_SCRIPTS.includes(new Intl.Locale(language).maximize().script)) return true;
  } catch {} // The language is not known, or its tag is not well formed.
  return 2 * texts.filter((text) => RIGHT_TO_LEFT.test(text)).length > texts.length;
}

const targets = data.references[0].length ? data.references.flat() : data.outputs[0];
const TARGET = { language: data.language, rtl: isRightToLeft(data.language, targets) };
const SOURCE = { language: data.sourceLanguage, rtl: isRightToLeft("", data.sources ?? []) };

// Among right-to-left texts, one such word decides, since a name or a URL can outweigh the rest.
// Elsewhere most of the words do. dir="auto" would go by the first letter.
function direction(text, side) {
  const words = text.split(/\s+/).filter((word) => /\p{L}/u.test(word));
  const found = words.filter((word) => RIGHT_TO_LEFT.test(word)).length;
  const rtl = side.rtl ? found || !words.length : found && 2 * found >= words.length;
  return rtl ? "rtl" : "ltr";
}

// A pattern that finds the query in any letter case and typography, or null for no query.
function searchPattern(query) {
  const escaped = (character) => `\\u{${character.codePointAt(0).toString(16)}}`;
  const alike = (character) => {
    const set = ALIKE.find((own) => own.includes(character === "I" ? "i" : character));
    return `[${Array.from(set ?? character, escaped).join("")}]`;
  };
  const words = query.normalize("NFC").split(/\s+/).filter(Boolean);
  const source = words.map((word) => Array.from(word, alike).join("")).join("\\s+");
  return source ? new RegExp(source, "giu") : null;
}

function errorMark(major, cost, ...children) {
  const severity = major ? "major" : "minor";
  const attributes = { class: `error ${severity}`, "data-cost": signed(-cost, 1) };
  return element("mark", { ...attributes, title: `${severity} error` }, ...children);
}

// The text's nodes. Spans are [start, end, major, cost], in order, and count code points.
function markedText(text, spans, pattern) {
  const matches = pattern ? [...text.matchAll(pattern)] : [];
  const piece = (start, end) => {
    const nodes = [];
    for (const match of matches) {
      const [from, to] = [Math.max(start, match.index), Math.min(end, match.index + match[0].length)];
      if (from >= to) continue;
      nodes.push(text.slice(start, from), element("mark", { class: "match" }, text.slice(from, to)));
      start = to;
    }
    return [...nodes, text.slice(start, end)];
  };
  const offsets = [0];
  for (const character of text) offsets.push(offsets.at(-1) + character.length);
  const nodes = [];
  let done = 0;
  for (const [start, end, major, cost] of spans) {
    nodes.push(...piece(done, offsets[start]));
    nodes.push(errorMark(major, cost, ...piece(offsets[start], offsets[end])));
    done = offsets[end];
  }
  return [...nodes, ...piece(done, text.length)];
}
