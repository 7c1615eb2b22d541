const PAGE = 50;
const corpus = JSON.parse(byId("corpus").textContent);
const { site } = corpus;
const starts = [0];
for (const words of corpus.sentences) starts.push(starts.at(-1) + words.length);
const texts = corpus.sentences.map((words) => words.join(" "));
let state, neuron, drawn;
let listed = [];

const valueOf = (level) => neuron.low + ((neuron.high - neuron.low) * level) / (corpus.levels - 1);
const orderOf = (name) => corpus.rankings.find((ranking) => ranking.name === name)?.order;
const pick = (id, more) => change({ neuron: nameOf(site, id), value: "", ...more });
const pickWord = (number, value) =>
  change({ word: corpus.vocabulary[number][0], ...(value !== undefined && { value: short(value) }) });

// A row's levels are -1 where the page does not hold them.
function load(id) {
  const stored = JSON.parse(byId(`n${id}`).textContent);
  const [low, high, mean, spread] = stored.stats;
  const [bytes, sentences, words] = [atob(stored.levels), new Set(stored.sentences), new Set(stored.words)];
  let next = 0;
  const rows = corpus.sentences.map((_, index) => {
    const isWhole = !stored.sentences || sentences.has(index);
    const numbers = corpus.numbers.slice(starts[index], starts[index + 1]);
    const levels = numbers.map((number) => (isWhole || words.has(number) ? bytes.charCodeAt(next++) : -1));
    const held = levels.filter((level) => level >= 0);
    const ends = { highest: -Math.max(-1, ...held), lowest: Math.min(corpus.levels, ...held), input: index };
    return { index, numbers, levels, isWhole, ...ends };
  });
  return { ...stored, id, low, high, mean, spread, rows };
}

function show(next) {
  state = next;
  const order = orderOf(state.ranking);
  const id = state.neuron ? idOf(site, state.neuron) : order?.[0];
  let problem = "";
  if (!order) problem = `This page has no ranking “${state.ranking}”. Choose one from the list.`;
  else if (id === undefined) problem = noSuchNeuron(site, state.neuron);
  byId("problem").textContent = problem;
  fill(byId("neuron"), id === undefined ? state.neuron : nameOf(site, id));
  for (const name of ["ranking", "order", "search", "word"]) fill(byId(name), state[name]);
  if (!byId("order").value) byId("order").selectedIndex = 0;
  showRank(order ?? [], id, pick);
  showResponders(id);
  document.querySelector("main").hidden = byId("clamp").hidden = id === undefined;
  if (id === undefined) return;
  if (id !== neuron?.id) {
    neuron = load(id);
    showHistogram();
    showWords("highest");
    showWords("lowest");
  }
  // Picking a word or a value leaves the list, and the reader's place in it, as they are.
  const wanted = JSON.stringify([id, state.order, state.search]);
  if (wanted !== drawn) showSentences();
  drawn = wanted;
  showFlag();
}

// The word as typed, or else in another case, or else as it stands in a sentence, with its punctuation.
function numberOf(typed) {
  const same = (word) => word.toLowerCase() === typed.toLowerCase();
  const found = [(word) => word === typed, same].map((test) => corpus.vocabulary.findIndex(([word]) => test(word)));
  return found.find((number) => number >= 0) ?? corpus.numbers[corpus.sentences.flat().findIndex(same)];
}

function showResponders(current) {
  const typed = state.word.trim();
  const number = typed ? numberOf(typed) : undefined;
  const note = typed ? "The text does not have this word." : "Type one, or click one below.";
  const open = (id) => pick(id, { search: corpus.vocabulary[number][0] });
  group(
    byId("responders"),
    number === undefined
      ? [element("span", { className: "quiet" }, note)]
      : responderChoices(site, corpus.responders[number], corpus.responses[number], current, open),
  );
}

function showHistogram() {
  const tallest = Math.max(...neuron.histogram);
  const bars = neuron.histogram.map((words, bin) => {
    const value = valueOf(((bin + 0.5) * corpus.levels) / neuron.histogram.length - 0.5);
    const bar = element("i");
    bar.style.height = words ? `max(2px, ${(100 * words) / tallest}%)` : 0;
    bar.style.background = colour(value, neuron);
    const title = `${count(words)} near ${short(value)}`;
    return choice({ title, onclick: () => change({ value: short(value) }) }, bar);
  });
  group(byId("histogram"), bars);
  byId("low").textContent = short(neuron.low);
  byId("high").textContent = short(neuron.high);
  byId("stats").textContent = `mean ${short(neuron.mean)}, standard deviation ${short(neuron.spread)}`;
  showLegend(neuron);
}

function showWords(end) {
  const rows = neuron[end].map(([number, mean]) => {
    const [word, seen] = corpus.vocabulary[number];
    const cells = [choice({}, word), short(mean), count(seen)].map((content) => element("td", {}, content));
    return element("tr", { title: word, onclick: () => pickWord(number, mean) }, ...cells);
  });
  group(byId(end).tBodies[0], rows);
}

function searched() {
  const wanted = state.search.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, " ");
  return wanted && new RegExp(wanted, "giu");
}

function showSentences() {
  const [pattern, order] = [searched(), byId("order").value];
  listed = neuron.rows.filter((row) => (pattern ? texts[row.index].search(pattern) >= 0 : row.isWhole));
  listed.sort((a, b) => a[order] - b[order]);
  showFirst(PAGE);
}

function showFirst(number) {
  const rows = listed.slice(0, number);
  group(byId("sentences"), rows.map(sentence));
  byId("more").hidden = rows.length === listed.length;
  const note = searched()
    ? "The page does not hold this neuron's values on the words in grey"
    : "The page holds only this neuron's extremes";
  const isPartial = searched() ? listed.some((row) => !row.isWhole) : neuron.sentences;
  const remedy = isPartial ? `${note}; for all, add --neurons ${nameOf(site, neuron.id)}` : "";
  byId("shown").textContent = `${count(rows.length)} of ${count(listed.length)}. ${remedy}`;
}

function sentence({ index, numbers, levels }) {
  const matches = searched() ? [...texts[index].matchAll(searched())] : [];
  let start = 0;
  const words = corpus.sentences[index].flatMap((word, at) => {
    const value = levels[at] < 0 ? undefined : valueOf(levels[at]);
    const isMatch = matches.some((match) => match.index < start + word.length && match.index + match[0].length > start);
    start += word.length + 1;
    const made = wordChoice(isMatch ? element("mark", {}, word) : word, at, value, neuron, () => pickWord(numbers[at], value));
    made.classList.toggle("unknown", value === undefined);
    return [made, " "];
  });
  const item = element("li", { title: `line ${corpus.lines[index] + 1}` }, ...words);
  item.dataset.line = corpus.lines[index] + 1;
  return item;
}

function showFlag() {
  const field = byId("value");
  // A half-typed number, such as "-", reads as empty, and must not be written over.
  fill(field, state.value === "none" ? "" : state.value || short(neuron.highest[0][1]));
  const value = field.valueAsNumber;
  byId("flag").textContent = Number.isFinite(value) ? `--set-neurons ${nameOf(site, neuron.id)}=${value}` : "";
  byId("copy").disabled = !Number.isFinite(value);
}

const change = addressed({ neuron: "", ranking: corpus.rankings[0].name, order: "highest", search: "", word: "", value: "" }, show);
byId("ranking").append(...options(corpus.rankings.map(({ name }) => name)));
byId("ranking").onchange = ({ target }) => pick(orderOf(target.value)[0], { ranking: target.value });
byId("neuron").onchange = ({ target }) => change({ neuron: target.value, value: "" });
byId("order").onchange = ({ target }) => change({ order: target.value });
for (const name of ["search", "word"]) byId(name).oninput = ({ target }) => change({ [name]: target.value }, name);
byId("value").oninput = ({ target }) => change({ value: target.value || "none" }, "value");
byId("more").onclick = () => showFirst(byId("sentences").children.length + PAGE);
copies(byId("copy"), byId("flag"));
document.onkeydown = (event) => {
  const arrow = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
  if (arrow && !event.altKey && !event.metaKey && !event.target.matches("input, select, [role=button]")) byId(arrow).click();
};
