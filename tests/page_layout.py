"""Finds text that overlaps other text, is cut off or breaks badly, in a browser's page and in a PDF."""

import unicodedata

import numpy as np
import pdfplumber

# Returns each line of visible text: its words, its box, and whether it is cut off.
_LINES = """() => {
  const lines = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = new Range(), page = document.documentElement;
  const frames = "body, figure, svg, td, th, .node";
  while (walker.nextNode()) {
    const text = walker.currentNode, owner = text.parentElement;
    if (!text.data.trim() || !owner.checkVisibility()) continue;
    range.selectNodeContents(text);
    for (const box of range.getClientRects()) {
      // A line's box is taller than its letters.
      const slack = 0.15 * Math.min(box.height, box.width);
      let [left, top, right, bottom] = [box.left, box.top + slack, box.right, box.bottom - slack];
      let isCut = false, isScrolled = false;
      for (let frame = owner; frame !== page; frame = frame.parentElement) {
        const edge = frame.getBoundingClientRect(), overflow = getComputedStyle(frame).overflowX;
        if (overflow === "auto") {
          isScrolled = true;
          [left, top] = [Math.max(left, edge.left), Math.max(top, edge.top)];
          [right, bottom] = [Math.min(right, edge.right), Math.min(bottom, edge.bottom)];
        } else if (!isScrolled && (overflow !== "visible" || frame.matches(frames))) {
          const spill = Math.max(edge.left - left, right - edge.right, edge.top - top, bottom - edge.bottom);
          isCut ||= spill > 1 && !owner.matches(".toggle");
        }
      }
      lines.push([text.data, [left, top, right, bottom], isCut]);
    }
  }
  return lines;
}"""

# Returns the dates, and the figures' words, that are broken across lines.
_BROKEN = """() => {
  const broken = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  const range = new Range();
  while (walker.nextNode()) {
    const text = walker.currentNode, isInFigure = text.parentElement.closest("figure:not(:has(.matrix))");
    for (const word of text.data.matchAll(isInFigure ? /[0-9-]{10}|[A-Za-z0-9]+/g : /[0-9-]{10}/g)) {
      range.setStart(text, word.index);
      range.setEnd(text, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


def screen_faults(page):
    """Return what is wrong with a page as Chromium lays it out now."""
    texts, boxes, are_cut = zip(*page.evaluate(_LINES), strict=True)
    faults = [f"cut off: {text}" for text, is_cut in zip(texts, are_cut, strict=True) if is_cut]
    faults += [f"overlap: {texts[a]} | {texts[b]}" for a, b in _overlaps(np.array(boxes))]
    faults += [f"broken: {word}" for word in page.evaluate(_BROKEN)]
    is_wide = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return faults + ["the page scrolls sideways"] * is_wide


def paper_faults(path, expected=()):
    """Return what is wrong with a PDF, which should hold each of the `expected` texts."""
    faults, printed = [], ""
    with pdfplumber.open(path) as document:
        for page in document.pages:
            # By letter, since two words that overlap on one line would be read as one.
            letters = [one for one in page.chars if one["text"].strip()]
            texts = [one["text"] for one in letters]
            boxes = np.array([[one[end] for end in ("x0", "top", "x1", "bottom")] for one in letters])
            printed += "".join(texts)
            if not letters:
                faults.append(f"page {page.page_number} is blank")
                continue
            margin = 28  # 10 mm, which any printer reaches
            is_out = (boxes[:, :2] < margin) | (boxes[:, 2:] > [page.width - margin, page.height - margin])
            faults += [f"off the page: {''.join(texts[at : at + 12])}" for at in is_out.any(1).nonzero()[0]]
            inset = 0.2 * (boxes[:, 2:] - boxes[:, :2])
            for pair in _overlaps(boxes + np.c_[inset, -inset], 0):
                faults.append("overlap: " + " | ".join("".join(texts[at : at + 12]) for at in pair))
    return faults + [f"not printed: {text}" for text in expected if _letters(text) not in _letters(printed)]


def _letters(text):
    return "".join(unicodedata.normalize("NFKC", text).split())


def _overlaps(boxes, slack=1):
    """Yield the pairs of (left, top, right, bottom) that share more than `slack` both ways."""
    for first, box in enumerate(boxes):
        rest = boxes[first + 1 :]
        shared = np.minimum(box[2:], rest[:, 2:]) - np.maximum(box[:2], rest[:, :2])
        for second in np.flatnonzero((shared > slack).all(axis=1)).tolist():
            yield first, first + 1 + second
