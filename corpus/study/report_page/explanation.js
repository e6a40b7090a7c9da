// The card that opens on a click.

const $ = (selector) => document.querySelector(selector);

// Every element is made here, and strings become text nodes: nothing in a user's text is ever read as HTML.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const ROLES = ["tenor", "vehicle", "ground"];
const VIEWS = { implicit: "Implicit view", explicit: "Explicit view", judge: "Judge" };
const DECIDERS = { judge: "decided by the judge", reviewer: "checked by a reviewer" };
const faint = (text) => element("span", { className: "faint" }, text);
const entry = (label, ...body) => element("p", { className: "entry" }, faint(label), element("span", {}, ...body));
const heading = (text) => element("h3", {}, text);

function exampleEntry(example) {
  if (study.chinese) {
    const parts = ROLES.filter((role) => example[role]).flatMap((role) => [" ", element("mark", { className: role }, example[role])]);
    return element("p", {}, example.text, ...parts);
  }
  const characters = [...example.text], piece = (from, to) => characters.slice(from, to).join("");
  const word = element(example.label === "metaphor" ? "mark" : "b", { className: "metaphor" }, piece(example.start, example.end));
  return entry(example.label, piece(0, example.start), word, piece(example.end));
}

function* explanationOf(doc, finding) {
  const details = detailsOf(doc, finding);
  const name = study.chinese ? details.vehicle ?? "" : doc.text.slice(findings.start[finding], findings.end[finding]);
  const facts = [
    study.terms[findings.term[finding]][1].toLowerCase(),
    isMetaphor(finding) ? "metaphor" : "literal",
    `score ${(Math.floor(findings.score[finding] / 10) / 100).toFixed(2)}`,
    DECIDERS[details.decided_by],
  ];
  yield element("h2", {}, name, element("small", {}, facts.filter(Boolean).join(" · ")));
  for (const role of study.chinese ? ROLES : []) {
    const value = details[role] ? element("mark", { className: role }, details[role]) : faint("unknown");
    yield entry(role, value, faint(details[role] && !details.spans[role] ? " inferred" : ""));
  }
  for (const [view, title] of Object.entries(VIEWS)) {
    if (!details[view]) continue;
    yield heading(title);
    yield entry(details[view].label ?? "undecided", details[view].reason ?? "");
  }
  if (details.examples?.length) {
    yield heading("Nearest labelled examples");
    yield* details.examples.map(quoted).map(exampleEntry);
  }
  if (details.senses?.length) {
    yield heading("Dictionary senses");
    const sense = ({ definition, examples }) => element("li", {}, definition, faint(examples.length ? ` “${examples[0]}”` : ""));
    yield element("ol", {}, ...details.senses.map(quoted).map(sense));
  }
  if (!details.examples && !details.judge) {
    yield element("p", {}, faint(study.explained ? "The run kept no explanation for this one." : "Run with --explain to see the evidence here."));
  }
}

function explain(doc, finding, mark) {
  const card = $("#explanation"), place = mark.getBoundingClientRect();
  card.replaceChildren(...explanationOf(doc, finding));
  card.hidden = false;
  card.scrollTop = 0;
  const right = $("#reader").getBoundingClientRect().right - card.offsetWidth - 8;
  card.style.left = `${scrollX + Math.max(12, Math.min(place.left - 24, right))}px`;
  card.style.top = `${scrollY + place.bottom + 8}px`;
  card.scrollIntoView({ block: "nearest" });
}

const closeExplanation = () => ($("#explanation").hidden = true);
addEventListener("keydown", (event) => event.key === "Escape" && closeExplanation());
addEventListener("click", (event) => event.target.closest("#explanation, #reader mark") || closeExplanation());
