// The text, the two lists beside it, and the slider that redraws them all.

const whole = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

// A list that is drawn a page at a time, with its buttons in `nav`.
function pager(nav, perPage, draw, turned = () => {}) {
  let items = [], page = 0;
  const turn = (to) => (show(items, to), turned());
  const previous = element("button", { ariaLabel: "Previous page", onclick: () => turn(page - 1) }, "‹");
  const next = element("button", { ariaLabel: "Next page", onclick: () => turn(page + 1) }, "›");
  const field = element("input", { type: "number", min: 1, ariaLabel: "Page", onchange: () => turn(Math.trunc(field.value) - 1) });
  const total = element("span");
  nav.append(previous, field, total, next);
  function show(list, to = page) {
    const pages = Math.max(1, Math.ceil(list.length / perPage));
    [items, page] = [list, Math.max(0, Math.min(to, pages - 1))];
    [field.value, total.textContent, nav.hidden] = [page + 1, `of ${whole(pages)}`, pages === 1];
    [previous.disabled, next.disabled] = [page === 0, page === pages - 1];
    draw(items.slice(page * perPage, (page + 1) * perPage), items);
  }
  return show;
}

// The text

function* spansIn({ doc, from, to }) {
  for (let finding = doc.first; finding < doc.last; finding++) {
    const start = findings.start[finding], end = findings.end[finding];
    if (end <= from || start >= to || !(isMetaphor(finding) || findings.state[finding] & RULED)) continue;
    const spans = study.chinese ? detailsOf(doc, finding).spans : { metaphor: [start, end] };
    for (const [role, span] of Object.entries(spans)) {
      if (span) yield { finding, role, start: Math.max(span[0], from), end: Math.min(span[1], to) };
    }
  }
}

function markOf(doc, { finding, role }, text) {
  const mark = element("mark", { className: role, tabIndex: 0, onclick: () => explain(doc, finding, mark) }, text);
  const sure = findings.state[finding] & RULED ? 1 : findings.score[finding] / 1000;
  mark.onkeydown = (event) => event.key === "Enter" && mark.click();
  mark.dataset.finding = finding;
  mark.classList.toggle("literal", !isMetaphor(finding));
  mark.style.setProperty("--shade", 0.1 + 0.55 * sure ** 2);
  return mark;
}

// A passage as text and marks. Where spans overlap, a metaphor shows before a rejected one, then the shortest.
function* shaded(passage) {
  const { doc, from, to } = passage, owners = new Array(to - from);
  const spans = [...spansIn(passage)].filter((span) => span.start < span.end);
  spans.sort((a, b) => isMetaphor(a.finding) - isMetaphor(b.finding) || b.end - b.start - (a.end - a.start));
  for (const span of spans) owners.fill(span, span.start - from, span.end - from);
  for (let start = 0, end = 1; start < owners.length; end++) {
    if (end < owners.length && owners[end] === owners[start]) continue;
    const text = doc.text.slice(from + start, from + end);
    yield owners[start] ? markOf(doc, owners[start], text) : text;
    start = end;
  }
}

function article(passage) {
  const { doc, from, finding } = passage, excerpt = finding !== undefined;
  const name = element("button", { onclick: () => openDocument(doc, finding) }, doc.name);
  const note = `${from ? "continued · " : ""}${counted(doc.count, "metaphor")} · ${density(doc).toFixed(1)} per 100`;
  const title = element("h2", {}, name, element("small", {}, excerpt ? "" : note));
  const text = element("div", { className: "text" }, ...shaded(passage));
  return element("article", { className: excerpt ? "excerpt" : "", doc }, title, text);
}

function excerpt([doc, finding]) {
  const reach = study.chinese ? 16 : 40;
  const from = cutNear(doc.text, findings.start[finding] - reach, 15, [" "]);
  return { doc, finding, from, to: cutNear(doc.text, findings.end[finding] + reach, 15, [" "]) };
}

const pages = paginate();
let term = null; // the term whose uses are listed in place of the text
let textPage = 0;

const showPassages = pager($("#reader-pages"), 1, ([page = []]) => {
  if (term === null) textPage = pages.indexOf(page);
  closeExplanation();
  $("#reader").replaceChildren(...(term === null ? page : page.map(excerpt)).map(article));
}, () => scrollTo(0, 0));

function showText(page) {
  $("#concordance").hidden = term === null;
  if (term === null) return showPassages(pages, page);
  const uses = usesOf(term), perPage = 40;
  $("#concordance span").textContent = `${study.terms[term][0]}: ${counted(uses.length, "metaphorical use")}`;
  const count = Math.ceil(uses.length / perPage);
  showPassages(Array.from({ length: count }, (_, n) => uses.slice(n * perPage, (n + 1) * perPage)), page);
}

function openDocument(doc, finding) {
  const position = finding === undefined ? 0 : findings.start[finding];
  term = null;
  showText(pages.findLastIndex((page) => page.some((passage) => passage.doc === doc && passage.from <= position)));
  const mark = $(`#reader mark[data-finding="${finding}"]`);
  (mark ?? [...$("#reader").children].find((article) => article.doc === doc)).scrollIntoView();
  mark?.focus();
}

function openTerm(number) {
  term = number;
  showText(term === null ? textPage : 0);
  scrollTo(0, 0);
}

// The lists

function bar(label, share, value, properties) {
  const line = element("i");
  line.style.setProperty("--share", share || 0);
  return element("button", properties, element("span", {}, ...label), line, element("b", {}, value));
}

const showContentTerms = pager($("#term-pages"), 10, (page, [top]) => {
  const bars = page.map(({ number, name, pos, count }) =>
    bar([name, " ", element("small", {}, pos.toLowerCase())], count / top.count, whole(count), { onclick: () => openTerm(number) }));
  $("#content-terms").replaceChildren(...(bars.length ? bars : [faint("None at this threshold.")]));
});

function showTerms(counts) {
  const terms = study.terms
    .map(([name, pos, isContent], number) => ({ number, name, pos, isContent, count: counts[number] }))
    .filter(({ name, count }) => name && count)
    .sort((a, b) => b.count - a.count);
  showContentTerms(terms.filter(({ isContent }) => isContent), 0);
  const chips = terms.filter(({ isContent }) => !isContent).slice(0, 12).map(({ number, name, pos, count }) =>
    element("button", { title: pos, onclick: () => openTerm(number) }, name, " ", faint(whole(count))));
  $("#function-terms").replaceChildren(...chips);
  $("#function-words").hidden = !chips.length;
}

const showDocumentBars = pager($("#document-pages"), 10, (page) => {
  const densest = documents.reduce((most, doc) => Math.max(most, density(doc)), 0);
  $("#documents").replaceChildren(...page.map((doc) => {
    const title = `${doc.name}: ${counted(doc.count, "metaphor")} in ${whole(doc.size)} ${study.unit}`;
    return bar([doc.name], density(doc) / densest, doc.size ? density(doc).toFixed(1) : "–", { title, onclick: () => openDocument(doc) });
  }));
});

function showDocuments() {
  const wanted = $("#document-filter").value.trim().toLowerCase();
  const key = { density, count: (doc) => doc.count, input: () => 0 }[$("#document-order").value];
  const found = documents.filter((doc) => doc.name.toLowerCase().includes(wanted));
  showDocumentBars(found.sort((a, b) => key(b) - key(a)), 0);
}

// The slider

function redraw() {
  showTerms(tally());
  showDocuments();
  showText();
  const sum = (key) => documents.reduce((total, doc) => total + doc[key], 0);
  const all = { size: sum("size"), count: sum("count") };
  $("#total-documents").textContent = whole(documents.length);
  $("#total-size").textContent = whole(all.size);
  $("#total-metaphors").textContent = whole(all.count);
  $("#total-density").textContent = all.size ? density(all).toFixed(1) : "–";
  $("#threshold-value").value = (threshold === null ? study.threshold : threshold / 1000).toFixed(2);
  $("#reset").hidden = threshold === null;
}

function reset() {
  threshold = null;
  Object.assign($("#threshold"), { min: study.lowest, value: study.threshold });
  redraw();
}

$("#threshold").oninput = (event) => ((threshold = Math.round(event.target.value * 1000)), redraw());
$("#notes").textContent = study.notes.map((note) => ` · ${note}`).join("");
$("#reset").onclick = reset;
$("#concordance button").onclick = () => openTerm(null);
$("#document-filter").oninput = $("#document-order").onchange = showDocuments;
reset();
