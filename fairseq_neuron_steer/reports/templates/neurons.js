// What the explorer and the playground do alike. Users' text reaches a page only as text nodes and titles.
const SPREADS_TO_FULL_COLOUR = 3;
const byId = (id) => document.getElementById(id);
const short = (value) => String(Number(value.toPrecision(4)));
const count = (number) => number.toLocaleString("en");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const options = (names) => names.map((name) => element("option", { value: name }, name));

// Writing to a field moves its cursor, so one that already says so is left alone.
function fill(field, value) {
  if (field.value !== String(value)) field.value = value;
}

function shade(strength) {
  return `rgba(${strength > 0 ? "240, 131, 58" : "86, 164, 224"}, ${Math.min(Math.abs(strength), 1) ** 1.5})`;
}

const colour = (value, { mean, spread }) => shade(spread ? (value - mean) / (SPREADS_TO_FULL_COLOUR * spread) : 0);

function showLegend({ mean, spread }) {
  byId("cold").textContent = short(mean - SPREADS_TO_FULL_COLOUR * spread);
  byId("hot").textContent = short(mean + SPREADS_TO_FULL_COLOUR * spread);
}

const nameOf = ({ prefix, shape: [, width] }, id) => `${prefix}${Math.floor(id / width)}:${id % width}`;

// A neuron's id, or undefined if `text` names none at this site.
function idOf({ name, shape: [layers, width] }, text) {
  const match = /^\s*(?:([a-z-]+)\/)?(\d+)\s*:\s*(\d+)\s*$/.exec(text);
  if (match && [undefined, name].includes(match[1]) && match[2] < layers && match[3] < width) {
    return match[2] * width + Number(match[3]);
  }
}

function noSuchNeuron(site, text) {
  const last = nameOf(site, site.shape[0] * site.shape[1] - 1);
  return `There is no neuron “${text}” here. Write layer:unit, from ${nameOf(site, 0)} to ${last}.`;
}

// The arrows of picker.html. They are never `disabled`, which would throw the keyboard's focus away.
function showRank(order, id, pick) {
  const place = order.indexOf(id);
  byId("rank").textContent = place < 0 ? "not in this list" : `${count(place + 1)} of ${count(order.length)}`;
  for (const [arrow, neighbour] of [["previous", order[place - 1]], ["next", order[place + 1]]]) {
    byId(arrow).ariaDisabled = neighbour === undefined;
    byId(arrow).onclick = () => neighbour === undefined || pick(neighbour);
  }
}

// Something to click, or to press with Enter or Space, inside a `group`. Unlike a <button>, it wraps as text does.
const choice = (properties, ...children) => element("span", { role: "button", ...properties }, ...children);

// `neuron` colours the word, if its value there is known.
function wordChoice(word, position, value, neuron, onclick) {
  const title = `word ${position}${value === undefined ? "" : `: about ${short(value)}`}`;
  const made = choice({ className: "word", title, onclick }, word);
  if (value !== undefined) made.style.background = colour(value, neuron);
  return made;
}

function responderChoices(site, ids, responses, current, pick) {
  return ids.map((id, place) => {
    const response = `${responses[place] > 0 ? "+" : ""}${responses[place].toFixed(1)}`;
    const title = `${response} standard deviations from the neuron's mean`;
    const properties = { className: "responder", title, ariaPressed: id === current, onclick: () => pick(id) };
    const made = choice(properties, `${nameOf(site, id)} `, element("small", {}, response));
    made.style.background = shade(Math.sign(responses[place]) * 0.5);
    return made;
  });
}

// Fills `box`, and makes its choices one stop of Tab, within which the arrow keys move. Focus stays where it was.
function group(box, children) {
  const choices = (within = box) => [...within.querySelectorAll("[role=button]")];
  const focused = choices().indexOf(document.activeElement);
  box.replaceChildren(...children);
  const all = choices();
  const stopAt = (stop) => all.forEach((each) => (each.tabIndex = each === stop ? 0 : -1));
  stopAt(all[focused] ?? all[0]);
  all[focused]?.focus({ preventScroll: true });
  box.onkeydown = (event) => {
    const at = all.indexOf(event.target);
    if (at < 0 || event.altKey || event.ctrlKey || event.metaKey) return;
    const row = event.target.closest("li, tr");
    const inRow = (other) => other && choices(other)[Math.min(choices(row).indexOf(all[at]), choices(other).length - 1)];
    const targets = {
      ArrowLeft: all[at - 1],
      ArrowRight: all[at + 1],
      ArrowUp: inRow(row?.previousElementSibling),
      ArrowDown: inRow(row?.nextElementSibling),
      Home: all[0],
      End: all.at(-1),
    };
    if (event.key === "Enter" || event.key === " ") event.target.click();
    else if (!(event.key in targets)) return;
    else if (targets[event.key]) {
      stopAt(targets[event.key]);
      targets[event.key].focus();
    }
    event.preventDefault();
  };
}

function copies(button, source) {
  const label = button.textContent;
  new MutationObserver(() => (button.textContent = label)).observe(source, { childList: true });
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      button.textContent = "Copied";
    } catch {
      // Browsers keep the clipboard from pages served over plain HTTP.
      getSelection().selectAllChildren(source);
      button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
    }
  };
}

// The page's state is texts by name, kept after the address's #. `show` draws it, also after Back or a reload.
function addressed(defaults, show) {
  let state, lastTyped, timer;
  let writtenAt = [];
  const write = (method) => {
    clearTimeout(timer);
    timer = undefined;
    writtenAt = [...writtenAt.slice(-49), Date.now()];
    const changed = Object.entries(state).filter(([name, value]) => value !== defaults[name]);
    history[method](null, "", `#${new URLSearchParams(changed)}`.replace(/%3A|%2F/g, decodeURIComponent));
  };
  const read = () => {
    clearTimeout(timer);
    timer = lastTyped = undefined;
    // #2:117 is short for #neuron=2:117.
    const given = new URLSearchParams(location.hash.slice(1).replace(/^(?=[^=&]+(&|$))/, "neuron="));
    show((state = { ...defaults, ...Object.fromEntries(given) }));
  };
  // Typing or dragging in one control is one step of the history.
  const change = (changes, typedIn) => {
    const goesOn = typedIn && typedIn === lastTyped;
    if (timer && !goesOn) write("replaceState");
    const before = JSON.stringify(state);
    state = { ...state, ...changes };
    lastTyped = typedIn;
    // Safari allows 100 writes in 10 seconds, which a drag would pass.
    if (goesOn && writtenAt.at(-50) > Date.now() - 10_000) timer ??= setTimeout(write, 250, "replaceState");
    else if (goesOn) write("replaceState");
    else if (typedIn || JSON.stringify(state) !== before) write("pushState");
    show(state);
  };
  window.onpopstate = window.onpageshow = read;
  return change;
}
