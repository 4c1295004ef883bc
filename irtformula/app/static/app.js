// The server holds all state. This script reports what the user does as actions, and shows the
// state of each field that the server sends. A field changes only through an action, so the
// server can tell a choice from its own guess.

const TYPING_DELAY_MS = 400;
const RECONNECT_DELAY_MS = 2000;

const fieldStates = {};
const pendingText = new Map(); // field name -> { timer, send }
let sentActionCount = 0;
let fieldToReveal = null;
let shownAnalysis = null;

const findField = (name) => document.querySelector(`[data-field="${CSS.escape(name)}"]`);

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Actions

function sendAction(name, ...args) {
  sentActionCount += 1;
  document.body.dataset.synchronized = "false";
  Shiny.shinyapp.makeRequest("perform_action", [name, args], () => {}, console.error);
}

function flushText() {
  for (const { send } of [...pendingText.values()]) send();
}

function performAction(name, ...args) {
  flushText();
  sendAction(name, ...args);
}

document.addEventListener("input", ({ target }) => {
  const { field: name, kind } = target.closest("[data-field]")?.dataset ?? {};
  if (kind !== "text" && kind !== "textarea") return;
  const send = () => {
    clearTimeout(pendingText.get(name).timer);
    pendingText.delete(name);
    sendAction("set_field", name, target.value);
  };
  clearTimeout(pendingText.get(name)?.timer);
  pendingText.set(name, { send, timer: setTimeout(send, TYPING_DELAY_MS) });
  document.body.dataset.synchronized = "false";
});

document.addEventListener("change", ({ target }) => {
  const { field: name, kind } = target.closest("[data-field]")?.dataset ?? {};
  if (kind === "list") {
    const isTyped = target.tagName === "INPUT";
    const { value } = target;
    if (isTyped) target.value = "";
    else target.selectedIndex = 0;
    performAction(isTyped ? "add_typed_values" : "add_value", name, value);
  } else if (kind === "checkbox") {
    performAction("set_field", name, target.checked);
  } else if (kind === "select" || kind === "radio") {
    performAction("set_field", name, target.value);
  } else {
    flushText();
  }
});

document.addEventListener("click", ({ target }) => {
  const data = target.closest("[data-action], [data-reveal]")?.dataset;
  if (data?.reveal) {
    fieldToReveal = findField(data.reveal);
    const page = fieldToReveal.closest('[data-if^="page_"]').dataset.if.slice("page_".length);
    performAction("set_field", "page", page);
  } else if (data && (!data.confirm || confirm(data.confirm))) {
    performAction(data.action, ...JSON.parse(data.arguments));
  }
});

window.addEventListener("pagehide", flushText);

// State

function renderOptions(field, options) {
  const { field: name, kind } = field.dataset;
  if (kind === "radio") {
    const labels = options.map(([value, text]) =>
      createElement("label", {}, createElement("input", { type: "radio", name, value }), text));
    field.querySelector("[role=radiogroup]").replaceChildren(...labels);
    return;
  }
  const select = field.querySelector("select");
  const prompt = createElement("option", { disabled: true, value: "\0" }, select.dataset.prompt ?? "Choose…");
  const elements = document.createDocumentFragment();
  for (const [value, text] of options) elements.append(new Option(text, value));
  select.replaceChildren(prompt, elements);
  select.selectedIndex = 0;
}

// Options stay while the server computes new ones, but must not pass to another analysis.
function clearOptions() {
  for (const field of document.querySelectorAll("[data-field]")) {
    if (!field.renderedOptions) continue;
    renderOptions(field, []);
    field.renderedOptions = null;
  }
}

function renderChips(field, values) {
  const list = field.querySelector(".chips");
  const createButton = (symbol, label, action, value) => {
    const button = createElement("button", { type: "button", title: label, ariaLabel: label }, symbol);
    Object.assign(button.dataset, { action, arguments: JSON.stringify([field.dataset.field, value]) });
    return button;
  };
  list.replaceChildren(...values.map((value, index) => {
    const chip = createElement("li", {}, createElement("span", {}, value));
    if (index && list.classList.contains("ordered")) {
      chip.append(createButton("↑", `Move ${value} up`, "move_value_up", value));
    }
    chip.append(createButton("×", `Remove ${value}`, "remove_value", value));
    return chip;
  }));
}

function renderField(name, state) {
  const field = findField(name);
  const { kind } = field.dataset;
  const { value } = state;
  // Rebuilding an unchanged control would close its menu, or lose a click.
  const hasChanged = (key, content) => {
    const text = JSON.stringify(content);
    return field[key] !== text && (field[key] = text);
  };
  field.hidden = state.hidden;
  const fixedOptions = field.querySelector("[data-options]")?.dataset.options;
  const options = state.options ?? (fixedOptions && !field.renderedOptions && Object.entries(JSON.parse(fixedOptions)));
  if (options && hasChanged("renderedOptions", options)) renderOptions(field, options);

  if (kind === "list") {
    if (hasChanged("renderedValues", value)) renderChips(field, value);
    const select = field.querySelector("select");
    select.hidden = select.options.length < 2;
  } else if (kind === "checkbox") {
    field.querySelector("input").checked = value;
  } else if (kind === "radio") {
    for (const input of field.querySelectorAll("input")) input.checked = input.value === value;
  } else if (kind === "select") {
    const select = field.querySelector("select");
    const isPending = field.renderedOptions && !state.options;
    if (!isPending && select.value !== (value ?? "\0")) select.value = value ?? "\0";
  } else {
    const input = field.querySelector("input, textarea");
    if (!pendingText.has(name) && input.value !== value) input.value = value;
  }
}

function revealField() {
  for (let node = fieldToReveal; node; node = node.parentElement) {
    if (node.tagName === "DETAILS") node.open = true;
  }
  fieldToReveal.scrollIntoView({ block: "center" });
  fieldToReveal.querySelector("select:not([hidden]), input, textarea")?.focus();
  fieldToReveal = null;
}

Shiny.addCustomMessageHandler("state", (state) => {
  Object.assign(fieldStates, state.fields);
  // This state predates an action, and would undo it on the screen.
  if (state.actionCount < sentActionCount) return;
  if (shownAnalysis !== state.analysis) clearOptions();
  shownAnalysis = state.analysis;
  for (const [name, fieldState] of Object.entries(fieldStates)) renderField(name, fieldState);
  for (const element of document.querySelectorAll("[data-if]")) {
    const isHidden = !state.flags.includes(element.dataset.if);
    if (element.hidden && !isHidden && element.dataset.if.startsWith("page_")) window.scrollTo(0, 0);
    element.hidden = isHidden;
  }
  if (fieldToReveal) revealField();
  // A reload returns to this analysis. The token leaves the address bar, since a cookie holds it.
  const query = `?analysis=${state.analysis}`;
  if (location.search !== query) history.replaceState(null, "", query);
  document.body.dataset.synchronized = String(pendingText.size === 0);
});

// Connection

async function reconnect() {
  const response = await fetch("static/app.css", { cache: "no-store" }).catch(() => null);
  if (response?.ok) return location.reload();
  document.getElementById("connection").textContent =
    "The connection to the app is lost. Your work is saved. " +
    (response
      ? "The app has been restarted: open the new address that it printed."
      : "This page returns when the connection does. If the app has ended, start it again.");
  document.getElementById("connection").hidden = false;
  if (!response) setTimeout(reconnect, RECONNECT_DELAY_MS);
}

$(document).on("shiny:disconnected", () => setTimeout(reconnect, RECONNECT_DELAY_MS / 4));

// Tables

// A click on a heading sorts its table, and a second click reverses it. Empty cells go last.
document.addEventListener("click", (event) => {
  const heading = event.target.closest(".scroller th:has(button)");
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";

  const collator = new Intl.Collator(undefined, { numeric: true });
  const parseNumber = (text) => parseFloat(text.replace("inf", "Infinity"));
  const isNumeric = heading.classList.contains("number") || /interval|range/.test(heading.textContent);
  const compare = isNumeric ? (a, b) => parseNumber(a) - parseNumber(b) : collator.compare;
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent, row]);
  rows.sort(([a], [b]) => (a === "") - (b === "") || sign * compare(a, b));
  body.append(...rows.map(([, row]) => row));
});
