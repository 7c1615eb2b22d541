"use strict";
// The user's text reaches the page only through textContent and title, so it is never read as markup.
const PAGE = 50;
const SPREADS_TO_FULL_COLOUR = 3;
const byId = (id) => document.getElementById(id);
const corpus = JSON.parse(byId("corpus").textContent);
const lowerCase = corpus.sentences.map((words) => words.join(" ").toLowerCase());
let neuron;
let listed = [];

const short = (value) => String(Number(value.toPrecision(4)));
const count = (number) => number.toLocaleString("en");
const nameOf = (id) => `${corpus.prefix}${Math.floor(id / corpus.width)}:${id % corpus.width}`;
const valueOf = (level) => neuron.low + ((neuron.high - neuron.low) * level) / (corpus.levels - 1);
const ranking = () => corpus.rankings[byId("ranking").selectedIndex].order;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function colour(value) {
  const strength = neuron.spread ? (value - neuron.mean) / (SPREADS_TO_FULL_COLOUR * neuron.spread) : 0;
  return `rgba(${strength > 0 ? "240, 131, 58" : "86, 164, 224"}, ${Math.min(Math.abs(strength), 1) ** 1.5})`;
}

function load(id) {
  const stored = JSON.parse(byId(`n${id}`).textContent);
  const [low, high, mean, spread] = stored.stats;
  const text = atob(stored.levels);
  const bytes = new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
  let end = 0;
  const rows = (stored.sentences ?? [...corpus.sentences.keys()]).map((index) => {
    const levels = bytes.subarray(end, (end += corpus.sentences[index].length));
    return { index, levels, highest: -Math.max(...levels), lowest: Math.min(...levels), input: index };
  });
  return { ...stored, id, low, high, mean, spread, rows };
}

function show(id) {
  neuron = load(id);
  byId("neuron").value = nameOf(id);
  byId("problem").textContent = "";
  showRank();
  showHistogram();
  showWords("highest");
  showWords("lowest");
  showSentences();
  clampAt(neuron.highest[0][1]);
  history.replaceState(null, "", `#${nameOf(id)}`);
}

function pick(text) {
  const match = /^\s*([a-z-]+\/)?(\d+)\s*:\s*(\d+)\s*$/.exec(text);
  const isHere = match && [undefined, corpus.prefix || "layer/"].includes(match[1]);
  if (isHere && match[2] < corpus.layers && match[3] < corpus.width) {
    show(match[2] * corpus.width + Number(match[3]));
  } else {
    byId("problem").textContent = `Write layer:unit, from ${nameOf(0)} to ${nameOf(corpus.layers * corpus.width - 1)}.`;
  }
}

function step(by) {
  const id = ranking()[ranking().indexOf(neuron.id) + by];
  if (id !== undefined) show(id);
}

function showRank() {
  const place = ranking().indexOf(neuron.id);
  byId("rank").textContent = place < 0 ? "not in this list" : `${count(place + 1)} of ${count(ranking().length)}`;
  byId("previous").disabled = place <= 0;
  byId("next").disabled = place === ranking().length - 1;
}

function showHistogram() {
  const tallest = Math.max(...neuron.histogram);
  const bars = neuron.histogram.map((words, bin) => {
    const value = valueOf(((bin + 0.5) * corpus.levels) / neuron.histogram.length - 0.5);
    const bar = element("i");
    bar.style.height = words ? `max(2px, ${(100 * words) / tallest}%)` : 0;
    bar.style.background = colour(value);
    return element("div", { title: `${count(words)} near ${short(value)}`, onclick: () => clampAt(value) }, bar);
  });
  byId("histogram").replaceChildren(...bars);
  byId("low").textContent = short(neuron.low);
  byId("high").textContent = short(neuron.high);
  byId("stats").textContent = `mean ${short(neuron.mean)}, standard deviation ${short(neuron.spread)}`;
  byId("cold").textContent = short(neuron.mean - SPREADS_TO_FULL_COLOUR * neuron.spread);
  byId("hot").textContent = short(neuron.mean + SPREADS_TO_FULL_COLOUR * neuron.spread);
}

function showWords(end) {
  const rows = neuron[end].map(([number, mean]) => {
    const [word, seen] = corpus.vocabulary[number];
    const cells = [word, short(mean), count(seen)].map((text) => element("td", { textContent: text }));
    return element("tr", { title: word, onclick: () => clampAt(mean) }, ...cells);
  });
  byId(end).tBodies[0].replaceChildren(...rows);
}

function showSentences() {
  const wanted = byId("search").value.trim().toLowerCase();
  const order = byId("order").value;
  listed = neuron.rows.filter((row) => lowerCase[row.index].includes(wanted)).sort((a, b) => a[order] - b[order]);
  byId("sentences").replaceChildren();
  showMore();
}

function showMore() {
  const list = byId("sentences");
  list.append(...listed.slice(list.children.length, list.children.length + PAGE).map(sentence));
  byId("more").hidden = list.children.length === listed.length;
  const note = `The page holds only this neuron's extremes; for every sentence, add --neurons ${nameOf(neuron.id)}`;
  byId("shown").textContent = `${count(list.children.length)} of ${count(listed.length)}. ${neuron.sentences ? note : ""}`;
}

function sentence({ index, levels }) {
  const words = corpus.sentences[index].flatMap((word, at) => {
    const value = valueOf(levels[at]);
    const title = `word ${at}: about ${short(value)}`;
    const span = element("span", { textContent: word, title, onclick: () => clampAt(value) });
    span.style.background = colour(value);
    return [span, " "];
  });
  const item = element("li", { title: `line ${corpus.lines[index] + 1}` }, ...words);
  item.dataset.line = corpus.lines[index] + 1;
  return item;
}

function clampAt(value) {
  byId("value").value = short(value);
  showFlag();
}

function showFlag() {
  const value = byId("value").valueAsNumber;
  byId("flag").textContent = Number.isFinite(value) ? `--set-neurons ${nameOf(neuron.id)}=${value}` : "";
  byId("copy").disabled = !Number.isFinite(value);
  byId("copy").textContent = "Copy";
}

async function copyFlag() {
  try {
    await navigator.clipboard.writeText(byId("flag").textContent);
    byId("copy").textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages served over plain HTTP.
    getSelection().selectAllChildren(byId("flag"));
    byId("copy").textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }
}

byId("ranking").append(...corpus.rankings.map(({ name }) => element("option", { textContent: name })));
byId("ranking").onchange = () => show(ranking()[0]);
byId("neuron").onchange = (event) => pick(event.target.value);
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("order").onchange = byId("search").oninput = showSentences;
byId("more").onclick = showMore;
byId("value").oninput = showFlag;
byId("copy").onclick = copyFlag;
window.onhashchange = () => pick(location.hash.slice(1));
document.onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey && !event.metaKey && !event.target.matches("input, select")) step(by);
};
const linked = location.hash.slice(1);
show(ranking()[0]);
if (linked) pick(linked);
