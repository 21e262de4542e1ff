// The run sheet. An entry is kept in the browser from its first key until the file has it.

import { alarm, ask, kept, mark, unfinished } from "./app.js";

const RETRY = 3000; // milliseconds
const sheet = document.getElementById("sheet");
const status = document.getElementById("saving");
const runs = sheet.dataset.runs.split(" ");
const columns = [...sheet.querySelectorAll("[data-column]")].map((heading) => heading.dataset.column);
const rows = new Map([...sheet.querySelectorAll("tbody tr")].map((row) => [row.dataset.run, [...row.querySelectorAll("input")]]));
const unsaved = kept(localStorage, `cells ${document.body.dataset.file}`);
const queue = new Map();
let sending = Promise.resolve();
let outdated = false; // then entries wait for the reload that shows what another program changed

const keyOf = ({ run, column }) => `${run} ${column}`;
const fieldOf = ({ run, column }) => rows.get(run)?.[columns.indexOf(column)];
const remember = (entries) => unsaved.write(Object.fromEntries(entries.map((entry) => [keyOf(entry), entry])));
const forget = (entries) => unsaved.write(Object.fromEntries(entries.map((entry) => [keyOf(entry), undefined])));

function entryOf(field) {
  const run = field.closest("tr").dataset.run;
  return { run, column: columns[rows.get(run).indexOf(field)], text: field.value, was: field.defaultValue };
}

function save(entries = []) {
  remember(entries);
  entries.forEach((entry) => queue.set(keyOf(entry), entry));
  if (outdated) entries.forEach((entry) => fieldOf(entry)?.classList.add("held"));
  else if (queue.size) status.textContent = "Saving…";
  return (sending = sending.then(send));
}

// Whatever is typed while one request is out goes together in the next.
async function send() {
  const entries = [...queue.values()];
  if (!entries.length || outdated) return;
  queue.clear();
  const headers = { "Content-Type": "application/json" };
  const answer = await ask(sheet.dataset.address, { method: "POST", headers, body: JSON.stringify(entries), keepalive: entries.length < 20 });
  if (answer.status !== 200) {
    alarm(answer.message);
    status.textContent = "Not saved yet.";
    for (const entry of entries) fieldOf(entry)?.classList.add("held");
    outdated = answer.changed;
    entries.forEach((entry) => queue.has(keyOf(entry)) || queue.set(keyOf(entry), entry));
    return void setTimeout(save, RETRY);
  }
  const unseen = entries.flatMap((entry, i) => settle(entry, answer.cells[i]));
  const isRetyped = (entry) => fieldOf(entry)?.value !== fieldOf(entry)?.defaultValue;
  forget(entries.filter((entry, i) => !("now" in answer.cells[i]) || !(answer.cells[i].fault || isRetyped(entry))));
  alarm(unseen.length ? `Not saved, and not on this page: ${unseen.slice(0, 5).join(" ")}${unseen[5] ? ` And ${unseen.length - 5} more.` : ""}` : "");
  document.body.dataset.version = answer.version;
  document.getElementById("finished").textContent = answer.finished.toLocaleString("en");
  document.getElementById("notice").textContent = "";
  document.getElementById("redo").hidden = true;
  Object.assign(document.getElementById("undo"), { disabled: !answer.undo, title: `Undo ${answer.undo}` });
  status.textContent = queue.size ? "Saving…" : sheet.querySelector("[aria-invalid]") ? "The marked entries are not saved." : "All saved.";
}

/** Show what the server made of an entry. It returns a fault that has no field to show it. */
function settle(entry, { now = entry.was, fault }) {
  const field = fieldOf(entry);
  if (!field) return fault ? [`${entry.column} of run ${entry.run} (${entry.text}).`] : [];
  const typed = field.value;
  field.defaultValue = now;
  field.value = fault || typed !== entry.text ? typed : now;
  field.previousElementSibling?.replaceChildren(now);
  field.classList.remove("held");
  if (!fault && queue.has(keyOf(entry))) queue.get(keyOf(entry)).was = now;
  mark(field, fault);
  return [];
}

sheet.addEventListener("input", ({ target }) => remember([entryOf(target)]));
sheet.addEventListener("change", ({ target }) => save([entryOf(target)]));
sheet.addEventListener("focusin", ({ target }) => target.select?.());

sheet.addEventListener("keydown", (event) => {
  const field = event.target;
  if (!field.matches("input") || event.isComposing) return;
  const entry = entryOf(field);
  if (event.key === "Escape") {
    field.value = field.defaultValue;
    field.classList.remove("held");
    mark(field, "");
    queue.delete(keyOf(entry));
    return forget([entry]);
  }
  const step = { Enter: event.shiftKey ? -1 : 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const next = fieldOf({ ...entry, run: runs[runs.indexOf(entry.run) + step] });
  if (event.key === "Enter" && (field.ariaInvalid || (!next && entry.text !== entry.was))) save([entry]);
  next?.focus();
});

sheet.addEventListener("paste", (event) => {
  const lines = event.clipboardData.getData("text/plain").replace(/[\r\n]+$/, "").split(/\r\n|\r|\n/);
  const block = lines.map((line) => line.split("\t"));
  if (!event.target.matches("input") || (block.length === 1 && block[0].length === 1)) return;
  event.preventDefault();
  const start = entryOf(event.target);
  const [top, left] = [runs.indexOf(start.run), columns.indexOf(start.column)];
  const width = Math.max(...block.map((cells) => cells.length));
  // A row of headings would put each result one run too low.
  const bare = (text) => text.replace(/[([].*/, "").trim().toLowerCase();
  if (block[0].every((text, j) => bare(text) === bare(columns[left + j] ?? "?"))) block.shift();
  else if (start.column !== "notes" && /\p{L}{3}/u.test(block[0][0]) && !/^(nan|null)$/i.test(block[0][0]) && /^[<>-]?\d/.test(block[1]?.[0])) {
    return alarm(`Nothing was pasted: the block is headed ${block[0].join(", ")}, but from here the columns are ${columns.slice(left).join(", ")}. Copy it without its headings.`);
  }
  if (top + block.length > runs.length || left + width > columns.length) {
    return alarm(`Nothing was pasted: the block has ${block.length} rows and ${width} columns, and from here there is room for ${runs.length - top} and ${columns.length - left}.`);
  }
  save(block.flatMap((cells, i) => cells.map((text, j) => {
    const place = { run: runs[top + i], column: columns[left + j] };
    const field = fieldOf(place);
    if (field) field.value = text;
    return { ...place, text, was: field?.defaultValue ?? "" };
  })));
});

unfinished.push(save);
const earlier = Object.values(unsaved.read());
for (const entry of earlier) if (fieldOf(entry)) fieldOf(entry).value = entry.text;
save(earlier);
if (matchMedia("(pointer: fine)").matches) [...rows.values()].map((row) => row.find((field) => field.matches(".entry input"))).find((field) => field && !field.value)?.focus();
