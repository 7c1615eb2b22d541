const setup = JSON.parse(byId("setup").textContent);
const defaults = {
  text: "The teacher opened the window.\nCan you send me your address?",
  raw: setup.raw ? "1" : "",
  aimed: "",
  clamps: "",
  ranking: setup.rankings[0]?.name ?? "",
  neuron: "",
  word: "",
  second: "",
  // An edit's strength while it is on, and the words that it is aimed at, each as line:word.
  ...Object.fromEntries(setup.edits.flatMap((name) => [[`edit.${name}`, ""], [`aim.${name}`, ""]])),
};
let state;

const listOf = (text) => (text ? text.split(",") : []);
// These are spaces to Python or to JavaScript, but not to both.
const linesOf = (text) => text.replace(/[\x1c-\x1f\x85\ufeff]/g, " ").split("\n");
const activeEdits = () => Object.keys(state).filter((key) => key.startsWith("edit.") && state[key]).map((key) => key.slice(5));
const aimedEdit = () => (activeEdits().includes(state.aimed) ? state.aimed : activeEdits()[0]);
const clampsNow = () => Object.fromEntries(listOf(state.clamps).map((clamp) => clamp.split("=")));
const placedWords = (text) =>
  linesOf(text).flatMap((line, row) => (line.match(/\S+/g) ?? []).map((word, at) => ({ word, place: `${row}:${at}` })));

// One section's calls. One is in flight at a time, and of those that pile up behind it only the last is sent.
function asking(section, path, draw) {
  let wanted, got, isFlying;
  const finish = (problem, answer) => {
    section.querySelector("[role=alert]").textContent = problem ?? "";
    section.querySelector(".answer").hidden = !answer;
    draw(answer);
  };
  const send = async () => {
    const body = wanted;
    isFlying = true;
    try {
      const reply = await fetch(path, { method: "POST", body, headers: { "Content-Type": "application/json" } });
      const content = await reply.json();
      got = reply.ok ? { body, answer: content } : { body, problem: content.detail };
    } catch {
      got = { body, problem: "The server does not answer. Start it again, and change anything here." };
    }
    isFlying = false;
    settle();
    // Sent again at the next change, since the queue may have room by then.
    if (got.problem) got = undefined;
  };
  const settle = () => {
    const isSettled = typeof wanted !== "string" || wanted === got?.body;
    section.ariaBusy = !isSettled;
    if (typeof wanted !== "string") finish(wanted?.message);
    else if (isSettled) finish(got.problem, got.answer);
    else if (!isFlying) send();
  };
  // Takes a request; or an Error to show, or nothing, where there is none to make.
  return (request) => {
    wanted = request && !(request instanceof Error) ? JSON.stringify(request) : request;
    settle();
  };
}

const compare = asking(byId("compare"), "compare", (answer) => {
  byId("repeat").hidden = !answer;
  // After a refusal too, since a wrong aim is mended here.
  showAiming(answer?.words ?? linesOf(state.text).map((line) => line.match(/\S+/g) ?? []));
  const first = answer ? (answer.sentences[0]?.source ?? "") : linesOf(state.text)[0];
  trace(state.second.trim() ? { first, second: state.second, site: picked().site?.name } : undefined);
  if (!answer) return;
  const marked = (stretches, tag) =>
    element("td", { dir: "auto" }, ...stretches.map(([text, isChanged]) => (isChanged ? element(tag, {}, text) : text)));
  const rows = answer.sentences.map(({ source, plain, steered, status, reasons }) => {
    const why = reasons.map((reason) => element("div", { className: "quiet" }, reason));
    const verdict = element("td", {}, element("span", { className: `status ${status}` }, status), ...why);
    return element("tr", { title: source }, marked(plain, "del"), marked(steered, "ins"), verdict);
  });
  const body = byId("translations").tBodies[0];
  // A screen reader would read an equal table out again.
  if (!body.isEqualNode(element("tbody", {}, ...rows))) body.replaceChildren(...rows);
  for (const code of ["command", "python"]) byId(code).textContent = answer[code];
});

function showWords(list, lines, made) {
  const items = lines.map((words, row) => words.flatMap((word, at) => [made(word, at, `${row}:${at}`), " "]));
  group(list, items.map((words) => element("li", { dir: "auto" }, ...words)));
}

function showAiming(lines) {
  const key = `aim.${aimedEdit()}`;
  const places = listOf(state[key]);
  showWords(byId("source"), lines, (word, at, place) => {
    const others = places.filter((other) => other !== place);
    const toggle = () => change({ [key]: (places.includes(place) ? others : [...others, place]).join() });
    return Object.assign(wordChoice(word, at, undefined, undefined, toggle), { ariaPressed: places.includes(place) });
  });
}

// An aim follows its word while the text before or after it changes, and ends with the word.
function retyped(text) {
  const [before, after] = [placedWords(state.text), placedWords(text)];
  const shared = (one, other) => [...one, {}].findIndex(({ word }, at) => !word || word !== other[at]?.word);
  const [head, tail] = [shared(before, after), shared(before.toReversed(), after.toReversed())];
  const moved = (place) => {
    const at = before.findIndex((word) => word.place === place);
    if (at < head || before.length === after.length) return after[at]?.place ?? [];
    const now = at + after.length - before.length;
    return at >= before.length - tail && now >= head ? after[now].place : [];
  };
  const aims = setup.edits.map((name) => [`aim.${name}`, listOf(state[`aim.${name}`]).flatMap(moved).join()]);
  return { text, word: "", ...Object.fromEntries(aims) };
}

function editRequest(name, lines) {
  const places = listOf(state[`aim.${name}`]).map((place) => place.split(":").map(Number));
  const words = lines.map((_, row) => places.filter(([line]) => line === row).map(([, word]) => word));
  return { strength: Number(state[`edit.${name}`]), ...(places.length && { words }) };
}

const editRows = setup.edits.map((name) => {
  const set = (strength, typedIn) => change({ [`edit.${name}`]: strength, ...(strength && { aimed: name }) }, typedIn);
  const box = element("input", { type: "checkbox", name, autocomplete: "off", onchange: () => set(box.checked ? "1" : "") });
  const slider = element("input", { type: "range", min: -1, max: 3, step: 0.1, ariaLabel: `Strength of ${name}` });
  slider.oninput = () => set(slider.value, name);
  const figure = element("output", { ariaLive: "off" });
  byId("edits").append(element("div", { className: "edit" }, element("label", {}, box, ` ${name}`), slider, figure));
  return (strength = state[`edit.${name}`]) => {
    box.checked = Boolean(strength);
    slider.tabIndex = strength ? 0 : -1;
    slider.value = figure.value = strength || 1;
  };
});

function hold(neuron, value, typedIn) {
  const held = Object.entries({ ...clampsNow(), [neuron]: value }).filter(([, each]) => each !== undefined);
  change({ clamps: held.map((clamp) => clamp.join("=")).join() }, typedIn);
}

function showClamps() {
  const items = Object.entries(clampsNow()).map(([neuron, value]) => {
    const release = element("button", { ariaLabel: `Release ${neuron}`, onclick: () => hold(neuron) }, "Release");
    return element("li", {}, `${neuron} held at ${value}`, release);
  });
  byId("clamps").replaceChildren(...items);
}

// The neuron on show, or an Error.
function picked() {
  const ranking = setup.rankings.find(({ name }) => name === state.ranking);
  if (!ranking && state.ranking) return new Error(`The server has no ranking “${state.ranking}”. Choose one from the list.`);
  const siteName = state.neuron ? (/^\s*([a-z-]+)\//.exec(state.neuron)?.[1] ?? "layer") : (ranking?.site ?? "layer");
  const site = setup.sites.find(({ name }) => name === siteName);
  if (!site) return new Error(`There is no site “${siteName}”. Choose from ${setup.sites.map(({ name }) => name).join(", ")}.`);
  const id = state.neuron ? idOf(site, state.neuron) : (ranking?.order[0] ?? 0);
  if (id === undefined) return new Error(noSuchNeuron(site, state.neuron));
  return { site, id, name: nameOf(site, id), order: ranking?.site === site.name ? ranking.order : [] };
}

const pick = (site) => (id) => change({ neuron: nameOf(site, id) });

const inspect = asking(byId("inspect"), "neuron", (answer) => {
  if (!answer) return;
  const { site, id, name } = picked();
  let chosen;
  showWords(byId("coloured"), answer.lines, (word, at, place) => {
    if (place === state.word) chosen = word;
    const made = wordChoice(word.text, at, word.value, answer, () => change({ word: place }));
    return Object.assign(made, { ariaPressed: place === state.word });
  });
  const note = chosen ? `Responding to “${chosen.text}”: ` : "Click a word to see which neurons respond to it.";
  const responders = chosen ? responderChoices(site, chosen.responders, chosen.responses, id, pick(site)) : [];
  group(byId("responders"), [element("span", { className: "quiet" }, note), ...responders]);
  showLegend(answer);
  byId("about").textContent = `Highest on ${answer.highest.join(", ")}. Lowest on ${answer.lowest.join(", ")}.`;
  const held = clampsNow()[name];
  const spread = answer.spread || 1;
  byId("hold").checked = held !== undefined;
  if (document.activeElement !== byId("value") || held !== undefined) fill(byId("value"), held ?? short(answer.mean));
  byId("drag").value = ((held ?? answer.mean) - answer.mean) / spread;
  byId("hold").onchange = ({ target }) => hold(name, target.checked ? byId("value").value || "0" : undefined);
  byId("value").oninput = ({ target }) => hold(name, target.value || undefined, "value");
  byId("drag").oninput = ({ target }) => hold(name, short(answer.mean + target.value * spread), "drag");
});

const trace = asking(byId("trace"), "trace", (answer) => {
  if (!answer) return;
  byId("contrast").textContent = answer.translations.join("  →  ");
  const cell = (effect) => element("td", { style: `background: ${shade(effect)}` }, Number(effect.toFixed(2)).toFixed(2));
  const head = element("tr", {}, element("td"), ...answer.words.map((word) => element("th", { scope: "col" }, word)));
  const rows = answer.effects.map((row, layer) => element("tr", {}, element("th", { scope: "row" }, `layer ${layer}`), ...row.map(cell)));
  byId("map").replaceChildren(element("thead", {}, head), element("tbody", {}, ...rows));
});

function show(next) {
  state = next;
  const [text, edits, neuron] = [linesOf(state.text), activeEdits(), picked()];
  for (const name of ["text", "second", "ranking"]) fill(byId(name), state[name]);
  byId("raw").checked = Boolean(state.raw);
  editRows.forEach((showRow) => showRow());
  byId("aiming").hidden = !edits.length;
  byId("aimed").replaceChildren(...options(edits));
  byId("aimed").value = aimedEdit();
  showClamps();
  fill(byId("neuron"), neuron instanceof Error ? state.neuron : neuron.name);
  showRank(neuron.order ?? [], neuron.id, pick(neuron.site));
  compare({
    text,
    edits: Object.fromEntries(edits.map((name) => [name, editRequest(name, text)])),
    clamps: Object.fromEntries(Object.entries(clampsNow()).map(([name, value]) => [name, Number(value)])),
    raw: Boolean(state.raw),
  });
  inspect(neuron instanceof Error ? neuron : state.text.trim() ? { text, neuron: neuron.name } : undefined);
}

const change = addressed(defaults, show);
byId("ranking").append(...options(setup.rankings.map(({ name }) => name)));
byId("ranking").onchange = ({ target }) => change({ ranking: target.value, neuron: "" });
byId("neuron").onchange = ({ target }) => change({ neuron: target.value });
byId("text").oninput = ({ target }) => change(retyped(target.value), "text");
byId("second").oninput = ({ target }) => change({ second: target.value }, "second");
byId("aimed").onchange = ({ target }) => change({ aimed: target.value });
byId("raw").onchange = ({ target }) => change({ raw: target.checked ? "1" : "" });
for (const code of ["command", "python"]) copies(byId(`copy-${code}`), byId(code));
