// Terms are explained where they stand: the first use of each in a part gives its meaning.

// Also everyday words, so a use of them need not be the term.
const EVERYDAY = ["mark", "part", "p", "q", "study", "score", "series", "base", "supported"];
const EXPLAINED_IN = "p, li, th";

class Terms {
  constructor() {
    const entries = [...document.querySelectorAll("#terms dl div")];
    const words = entries.filter((entry) => !entry.querySelector("dt code"));
    const names = entries.filter((entry) => !words.includes(entry));
    const meanings = (some) =>
      new Map(some.map(({ children: [dt, dd] }) => [dt.textContent.toLowerCase(), dd.textContent]));
    [this.meanings, this.names] = [words, names].map(meanings);
    const terms = [...this.meanings.keys()].filter((term) => !EVERYDAY.includes(term));
    const longestFirst = terms.sort((a, b) => b.length - a.length).join("|");
    this.pattern = new RegExp(`(?<![\\p{L}\\p{N}_-])(${longestFirst})s?(?![\\p{L}\\p{N}_-])`, "giu");
    const main = document.querySelector("main");
    const show = ({ target }) => target.matches("dfn") && this.show(target);
    main.addEventListener("pointerover", (event) => event.pointerType === "touch" || show(event));
    main.addEventListener("click", show);
    main.addEventListener("pointerout", (event) => {
      if (event.target.matches("dfn") && event.pointerType !== "touch") hideTip();
    });
    const parts = "[data-place]:not(summary)";
    for (const part of document.querySelectorAll(`main > :not(#terms) ${parts}`)) this.mark(part);
  }

  mark(part) {
    for (const code of part.querySelectorAll(":is(p, th) code:not(:has(dfn))")) {
      const meaning = this.names.get(code.textContent);
      if (meaning) code.replaceChildren(element("dfn", { meaning }, code.textContent));
    }
    const seen = new Set([...part.querySelectorAll("dfn")].map((node) => node.dataset.term));
    const walker = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) texts.push(walker.currentNode);
    for (const text of texts) {
      const parent = text.parentElement;
      if (!parent.closest(EXPLAINED_IN) || parent.closest("a, code, dfn, .scope, .rows")) continue;
      const firsts = [...text.data.matchAll(this.pattern)].filter(([, term]) => {
        const isNew = !seen.has(term.toLowerCase());
        seen.add(term.toLowerCase());
        return isNew;
      });
      for (const { 0: word, 1: term, index } of firsts.reverse()) {
        const node = element("dfn", { meaning: this.meanings.get(term.toLowerCase()) }, word);
        node.dataset.term = term.toLowerCase();
        const use = text.splitText(index);
        use.splitText(word.length);
        use.replaceWith(node);
      }
    }
  }

  show(node) {
    const { left, top } = node.getClientRects()[0];
    placeTip(element("p", {}, node.meaning), left - 12, top + 10);
  }
}
