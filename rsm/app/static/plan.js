// The draft of a plan. It is kept in the address, and the designs follow it as it is typed.

import { kept, load, make, mark, reveal, stop, unmark } from "./app.js";

const PAUSE = 350; // milliseconds without typing, before the designs are worked out
const form = document.getElementById("plan");
const designs = document.getElementById("designs");
const slider = document.getElementById("size");
const draft = kept(localStorage, `plan ${form.dataset.folder}`);
let timer, asked;
let faults = {};

const query = (wanted) => new URLSearchParams([...new FormData(form)].filter(([name, value]) => (value || /^r\d+-kind/.test(name)) && wanted(name)));
const isChosen = (value) => form.querySelector(`[data-rows=f] option[value=${value}]:checked`);
const brief = () => `${query((name) => !/^r\d|^title$/.test(name) || /-(kind|equation|guess|now|matters)$/.test(name))}`;

function revealShared() {
  document.getElementById("total").hidden = !isChosen("component");
  document.getElementById("plots").hidden = !isChosen("hard");
}

function changed() {
  const whole = query(() => true);
  history.replaceState(null, "", `?${whole}`);
  draft.write({ query: `${whole}` });
  revealShared();
  if (asked === brief()) return;
  asked = brief();
  designs.ariaBusy = "true";
  faults = {};
  [designs, ...designs.querySelectorAll(".piece")].forEach(stop);
  clearTimeout(timer);
  timer = setTimeout(compare, PAUSE);
}

async function compare() {
  const answer = await load(designs, `${designs.dataset.address}?${asked}`);
  if (!answer) return;
  unmark(form);
  faults = answer.faults ?? {};
  if (Object.keys(faults).length) {
    designs.replaceChildren(make("p", { className: "empty" }, "Finish the entries above, and designs appear here."));
  }
  showFaults();
  const runs = Number(designs.querySelector("[data-runs]")?.dataset.runs);
  if (!runs || document.activeElement === slider) return;
  slider.max = Math.max(30, 3 * runs);
  slider.value = form.elements.runs.value || runs;
}

// A row that is still being filled in is not at fault yet.
function showFaults() {
  for (const [name, text] of Object.entries(faults)) {
    const field = form.elements[name];
    if (field && !field.closest(".row")?.contains(document.activeElement)) mark(field, text);
  }
}

// A design that is being replaced cannot be chosen.
form.addEventListener("submit", (event) => {
  if (!designs.ariaBusy) return;
  event.preventDefault();
  event.stopPropagation();
});
form.addEventListener("input", ({ target }) => {
  if (target === slider) form.elements.runs.value = slider.value;
  mark(target, "");
  changed();
});
form.addEventListener("focusout", () => setTimeout(showFaults, PAUSE));

form.addEventListener("click", ({ target }) => {
  const list = target.closest("[data-rows]");
  if (target.matches(".add")) {
    const template = list.querySelector("template");
    const numbers = [...list.querySelectorAll("[name$=-name]")].map((field) => parseInt(field.name.slice(1)));
    const row = template.content.firstElementChild.cloneNode(true);
    for (const field of row.querySelectorAll("[name]")) field.name = field.name.replace("#", Math.max(-1, ...numbers) + 1);
    template.before(row);
    reveal(row);
    row.querySelector("input").focus();
  } else if (target.matches(".remove")) {
    target.closest(".row").remove();
    list.querySelector(".add").focus();
    changed();
  } else if (target.dataset.size) {
    form.elements.runs.value = target.dataset.size;
    form.elements.runs.focus();
    changed();
  }
});

const resume = document.getElementById("resume");
resume.hidden = Boolean(location.search) || !/-name=/.test(draft.read().query);
resume.querySelector("a").search = draft.read().query ?? "";
revealShared();
asked = brief();
compare();
