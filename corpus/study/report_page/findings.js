// The page's data. A finding is a word (English) or a metaphor with its components (Chinese).
// Findings are columns of numbers in the order of the text, so a million of them are counted in a moment.

const blocks = (kind) => [...document.querySelectorAll(`script.${kind}`)];
const parse = (block) => JSON.parse(block.textContent);
const study = parse(blocks("study")[0]);
const METAPHOR = 1, RULED = 2; // bits of a finding's state: its label, and whether a judge or reviewer gave it

const documents = [];
const findings = {};
{
  const batches = blocks("batch").map(parse);
  for (const column of ["start", "end", "score", "state", "term"]) {
    findings[column] = Int32Array.from(batches.flatMap((batch) => batch[column]));
  }
  let next = 0;
  batches.forEach((batch, number) => {
    const offset = next;
    for (const [name, text, size, found] of batch.documents) {
      documents.push({ name, text, size, first: next, last: (next += found), batch: number, offset, count: 0 });
    }
  });
}

// Null shows the labels that the run gave. Otherwise, a score in thousandths.
let threshold = null;

function isMetaphor(finding) {
  const state = findings.state[finding];
  return threshold === null || state & RULED ? Boolean(state & METAPHOR) : findings.score[finding] >= threshold;
}

const density = (doc) => (doc.size ? (100 * doc.count) / doc.size : 0);

// Sets each document's count of metaphors, and returns each term's.
function tally() {
  const terms = new Int32Array(study.terms.length);
  for (const doc of documents) {
    doc.count = 0;
    for (let finding = doc.first; finding < doc.last; finding++) {
      if (isMetaphor(finding)) doc.count++, terms[findings.term[finding]]++;
    }
  }
  return terms;
}

// Explanations are most of a large page, so a block of them is parsed only when it is wanted.
const parsed = new Map();
function lazily(kind, number) {
  if (!parsed.has(kind + number)) parsed.set(kind + number, parse(blocks(kind)[number]));
  return parsed.get(kind + number);
}
const detailsOf = (doc, finding) => lazily("details", doc.batch)[finding - doc.offset] ?? {};
const quoted = (number) => lazily("quoted", 0)[number];

// Where to cut a text at or shortly before `position`: after a paragraph, else a sentence, else a word.
function cutNear(text, position, reach, breaks = ["\n\n", "\n\r\n", ". ", "。", "\n", " "]) {
  if (position <= 0 || position >= text.length) return Math.max(0, Math.min(position, text.length));
  const from = Math.max(0, position - reach), before = text.slice(from, position);
  const mark = breaks.find((mark) => before.includes(mark));
  if (mark) return from + before.lastIndexOf(mark) + mark.length;
  return position - /[\udc00-\udfff]/.test(text[position]);
}

// Pages of passages. Short documents share a page and a long one has many, so the screen never holds much.
function paginate(characters = 10000, passages = 40) {
  const pages = [[]];
  let used = 0;
  for (const doc of documents) {
    let from = 0;
    do {
      const to = cutNear(doc.text, from + characters, characters / 4);
      if (pages.at(-1).length === passages || used + to - from > characters) pages.push([]), (used = 0);
      pages.at(-1).push({ doc, from, to });
      used += to - from;
      from = to;
    } while (from < doc.text.length);
  }
  return pages;
}

// Each metaphorical use of a term, as [document, finding].
function usesOf(term) {
  const uses = [];
  for (const doc of documents) {
    for (let finding = doc.first; finding < doc.last; finding++) {
      if (findings.term[finding] === term && isMetaphor(finding)) uses.push([doc, finding]);
    }
  }
  return uses;
}
