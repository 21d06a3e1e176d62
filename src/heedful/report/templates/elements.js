// Building elements. Text only ever becomes a text node, so nothing in it can act as markup.
"use strict";

const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function printable(text) {
  return String(text).replace(UNPRINTABLE, (found) => {
    const code = found.charCodeAt(0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) element.append(child instanceof Node ? child : printable(child));
  }
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const tag = (text, tone = "", title) => html("span", { class: `tag ${tone}`, title }, text);
const figures = (number) => number.toLocaleString("en", { maximumFractionDigits: 2 });
const counted = (number, noun) => `${figures(number)} ${noun}${number === 1 ? "" : "s"}`;
// A name from the address or from a model may be "constructor".
const own = (table, name) => (Object.hasOwn(table, name) ? table[name] : undefined);

// What the report's words mean, from report/glossary.py. It is there before any view is drawn.
let words;

function link(view, fields) {
  const given = Object.entries(fields).filter(([, value]) => value || value === 0);
  return `#${new URLSearchParams([["view", view], ...given])}`;
}

const unpacked = new Map();

function unpack(id) {
  if (!unpacked.has(id)) {
    const binary = atob(document.getElementById(id).textContent);
    const bytes = new Uint8Array(binary.length);
    for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    unpacked.set(id, new Response(stream).json());
  }
  return unpacked.get(id);
}
